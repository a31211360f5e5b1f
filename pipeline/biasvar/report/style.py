"""One look for every figure: one colour per quantity, from Okabe and Ito's colour-blind-safe set."""

from typing import Any, NamedTuple

import xarray as xr

from biasvar.report.names import part_names
from biasvar.settings.wording import shortened


class Look(NamedTuple):
    label: str
    colour: str
    dashes: str = "-"


GREY = "#767676"

LOOKS = {
    "expected_error": Look("expected error", "#000000"),
    "risk": Look("risk", "#E69F00"),
    "bias2": Look("bias²", "#0072B2"),
    "bias2_plus_noise": Look("bias² + noise", "#0072B2"),
    "variance": Look("variance", "#D55E00"),
    "variance_design": Look("variance with noiseless labels", "#D55E00", "--"),
    "variance_noise": Look("variance added by the noise", "#D55E00", ":"),
    "variance_inputs": Look("from the training inputs", "#009E73"),
    "variance_data": Look("from the training rows", "#009E73"),
    "variance_labels": Look("from the labels' noise", "#CC79A7"),
    "variance_seed": Look("from the learner's seed", "#56B4E9"),
    "ensemble_limit": Look("average over infinitely many seeds", "#56B4E9", ":"),
    "error_rate": Look("error rate", "#332288"),
    "degrees_of_freedom": Look("degrees of freedom", "#332288"),
    "noise": Look("noise", GREY, "--"),
    "noise_at_most": Look("noise is at most the reference's error", GREY, "--"),
    "train_error": Look("training error", "#009E73"),
    "test_error": Look("test error", "#CC79A7"),
    "truth": Look("truth", "#000000", "--"),
    "fit": Look("fit", "#56B4E9"),
    "mean_fit": Look("mean fit", "#0072B2"),
    "statistic": Look("mean over the fits", "#332288"),
    "weight_norm": Look("mean ‖w‖", "#332288"),
}

DISTINCT = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288")
"""For things that have no order, such as models."""

SEQUENTIAL = "viridis"

RC: dict[Any, Any] = {
    "font.size": 10.5,
    "axes.titlesize": 10.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#E9E9E9",
    "lines.linewidth": 1.8,
    "legend.frameon": False,
    "figure.constrained_layout.hspace": 0.05,
    "savefig.dpi": 150,
    "pdf.fonttype": 42,
    "svg.hashsalt": "biasvar",
    "text.usetex": False,
}


def look_of(ds: xr.Dataset, name: str) -> Look:
    """A variable's look, under the name that it has with the result's loss."""
    return LOOKS[name]._replace(label=part_names(ds).get(name, LOOKS[name].label))


def distinct_look(label: str, position: int) -> Look:
    """Dashes take over when the colours run out."""
    turn, colour = divmod(position, len(DISTINCT))
    return Look(label, DISTINCT[colour], ("-", "--", ":")[turn % 3])


def source_looks(sources: list[str]) -> dict[str, Look]:
    """A source of variance alone has the colour that it has in the nested split. Interactions are dashed."""
    colours = iter(("#E69F00", "#0072B2", "#332288", GREY))
    return {
        source: Look(source.replace("*", " × "), next(colours), "--")
        if "*" in source
        else Look(f"{source} alone", LOOKS[f"variance_{source}"].colour)
        for source in sources
    }


def legend_entry(text: str) -> str:
    """A user's text. The leading space keeps matplotlib from hiding one that starts with an underscore."""
    return f" {literal(shortened(text, 60))}"


def literal(text: str) -> str:
    """A user's text as it was typed: matplotlib would read what lies between dollar signs as mathematics."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text).replace("$", r"\$")
