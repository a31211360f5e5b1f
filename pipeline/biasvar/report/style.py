"""One look for every figure: one colour per quantity, mostly from Okabe and Ito's colour-blind-safe set."""

from typing import Any, NamedTuple

import xarray as xr

from biasvar.report.names import part_names
from biasvar.settings.wording import shortened


class Look(NamedTuple):
    label: str
    colour: str
    dashes: str = "-"


GREY = "#767676"
ERROR, BIAS, VARIANCE = "#000000", "#0072B2", "#D55E00"
ALONE = "#4B5563"
"""Of a quantity that has a chart to itself."""

LOOKS = {
    "expected_error": Look("expected error", ERROR),
    "test_error": Look("test error", ERROR),
    "ensemble_limit": Look("average over infinitely many seeds", ERROR, ":"),
    "risk": Look("risk", ALONE),
    "train_error": Look("training error", "#999933"),
    "bias2": Look("bias²", BIAS),
    "bias2_plus_noise": Look("bias² + noise", "#6B9AC0"),
    "variance": Look("variance", VARIANCE),
    "variance_design": Look("variance with noiseless labels", VARIANCE, "--"),
    "variance_noise": Look("variance added by the noise", VARIANCE, ":"),
    "variance_inputs": Look("from the training inputs", "#E69F00"),
    "variance_data": Look("from the training rows", "#E69F00"),
    "variance_labels": Look("from the labels' noise", "#7A3500"),
    "variance_seed": Look("from the learner's seed", "#F08A78"),
    "noise": Look("noise", GREY, "--"),
    "noise_at_most": Look("noise is at most the reference's error", GREY, "--"),
    "constant": Look("a constant", "#A08A68", ":"),
    "truth": Look("truth", "#009E73", "--"),
    "fit": Look("fit", "#56B4E9"),
    "chosen_fit": Look("one training set and its fit", "#CC79A7"),
    "mean_fit": Look("mean fit", "#332288"),
    "error_rate": Look("error rate", ALONE),
    "degrees_of_freedom": Look("degrees of freedom", ALONE),
    "statistic": Look("mean over the fits", ALONE),
    "weight_norm": Look("mean ‖w‖", ALONE),
}

DISTINCT = ("#AA3399", "#117733", "#B8860B", "#22AAAA", "#882244", "#7766EE", "#EE5577")
"""For things that have no order, such as models. No quantity has one of these."""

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
    if name == "test_error" and "risk" not in ds:
        return LOOKS["expected_error"]  # On a table they are one number.
    return LOOKS[name]._replace(label=part_names(ds).get(name, LOOKS[name].label))


def distinct_look(label: str, position: int) -> Look:
    """Dashes take over when the colours run out."""
    turn, colour = divmod(position, len(DISTINCT))
    return Look(label, DISTINCT[colour], ("-", "--", ":")[turn % 3])


def source_looks(sources: list[str]) -> dict[str, Look]:
    """A source of variance alone has the colour that it has in the nested split. Interactions are dashed."""
    colours = iter(DISTINCT)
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
