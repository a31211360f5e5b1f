"""A result as answers: how large the error is, what it is made of, and what would help."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from biasvar import analysis
from biasvar.analysis import findings
from biasvar.analysis.cautions import cautions
from biasvar.analysis.cells import (
    bias_name,
    choice_dims,
    describe,
    grid_dims,
    independent,
    listed,
    loss_of,
    part_names,
    prepared,
    slices,
    with_error,
)
from biasvar.analysis.findings import shown
from biasvar.analysis.paired import TIE
from biasvar.recorders.loss import Loss
from biasvar.report.blocks import Block, Heading, Paragraph, Rows, Text
from biasvar.study.stored import settings_of

MOST_ROWS = 12
MORE = 4
"""The outlook is for this many times the largest sample size."""

SMALL_SHARE = 0.1
"""A part below this share of the error is not worth working on."""

Cell = dict[str, Any]


def summary(ds: xr.Dataset) -> str:
    """Say in words and tables how large the error is, what it is made of, and what would help.

    Parameters
    ----------
    ds : xarray.Dataset
        A result of `biasvar.run`, `biasvar.decompose` or `biasvar.load`.

    Returns
    -------
    str
        Plain text. A notebook shows it as HTML.

    Examples
    --------
    >>> "How much of it is variance?" in biasvar.summary(ds)
    True
    """
    ds = prepared(ds)
    if "sample_size" not in ds.dims and "sample_size" in ds.coords:
        ds = ds.assign({name: own.expand_dims("sample_size") for name, own in ds.items() if _per_cell(name)})
    blocks: list[Block] = [Heading(settings_of(ds).name)]
    blocks += [Paragraph(f"{topic}: {text}") for topic, text in findings.setting(ds).items()]
    cases = list(slices(ds, [dim for dim in grid_dims(ds) if dim not in (*choice_dims(ds), "sample_size")]))
    for case in cases if len(cases) <= 2 else [cases[0], cases[-1]]:
        if len(cases) > 1:
            blocks.append(Heading(f"With {describe(ds, case)} (one of {len(cases)} settings of the data)"))
        blocks += _Answers(ds.sel(case)).blocks()
    blocks += [Heading("How far can this be trusted?"), Paragraph(findings.coverage(ds))]
    blocks += [Paragraph(caution.text, caution.cells[:MOST_ROWS]) for caution in cautions(ds)]
    return Text.of(blocks)


def rounded(value: float) -> str:
    """To three digits, and without an exponent where that is short."""
    return f"{float(f'{value:.3g}'):.6g}"


def _per_cell(name: Any) -> bool:
    return not str(name).startswith(("table_", "curve_truth"))


@dataclass(frozen=True)
class _Answers:
    ds: xr.Dataset
    """Every dimension of its grid is a choice, or the sample size."""

    @cached_property
    def loss(self) -> type[Loss]:
        return loss_of(self.ds)

    @cached_property
    def sizes(self) -> list[int]:
        return list(self.ds["sample_size"].values.tolist())

    @cached_property
    def split_size(self) -> int | None:
        """The largest at which the error is split."""
        if "overlap" not in self.ds:
            return self.sizes[-1]
        return max((m for m in self.sizes if not self.ds["overlap"].sel(sample_size=m).any()), default=None)

    @cached_property
    def standing(self) -> findings.Standing:
        return findings.standing(self.ds.sel(sample_size=self.sizes[-1]))

    def at(self, cell: Cell, size: int | None = None) -> xr.Dataset:
        own = self.ds.sel(cell | {"sample_size": size or self.sizes[-1]})
        return own.squeeze(grid_dims(own))

    def amount(self, size: int) -> str:
        return findings.training_size(self.ds, size)

    def blocks(self) -> Iterator[Block]:
        yield Heading("How large is the error?")
        if self.at(self.standing.lowest)["n_failed"]:
            yield Paragraph("Every cell has failed fits, so there is no error to give. The cause is below.")
            return
        yield Paragraph(self._error())
        yield from (Heading("How much of it is variance?"), Paragraph(self._split()))
        if self.standing.lowest:
            yield Heading(
                "Which models really differ?"
                if "candidate" in self.ds.dims
                else "Which settings really differ?"
            )
            yield from (Paragraph(self._comparison()), self._table())
        yield Heading("What would help?")
        yield from map(Paragraph, filter(None, [self._more_rows(), self._averaging(), self._another_model()]))

    def _error(self) -> str:
        lowest, cell = self.standing.lowest, self.at(self.standing.lowest)
        error, whose = float(cell["expected_error"]), f" for {describe(self.ds, lowest)}" * bool(lowest)
        text = (
            f"With {self.amount(self.sizes[-1])}, the {self.loss.words.error} on new data is "
            f"{shown(cell, 'expected_error')}{whose}"
        )
        if self.loss.answer == "number":
            text += f", so a typical miss is about {rounded(error**0.5)}"
        elif self.loss.answer != "class":
            text += f", and the error rate is {shown(cell, 'error_rate')}"
        text += "."
        if "table_y" in self.ds and (baseline := self.loss.baseline(self.ds["table_y"].values)):
            text += f" Always predicting {self.loss.words.constant} would give about {rounded(baseline)}."
        if len(self.standing.rivals):
            text += (
                " This is the lowest estimate, "
                f"but {len(self.standing.rivals):,} more cannot be told from it."
            )
        return text + " A few replicates dominate it, so do not trust these figures." * bool(
            cell["heavy_tail"]
        )

    def _split(self) -> str:
        size = self.split_size
        if size is None:
            return (
                "The training sets are too large to be drawn in disjoint pairs. "
                "Add a sample size of half the pool or less."
            )
        cell, text = self.at(self.standing.lowest, size), ""
        if size != self.sizes[-1]:
            text = (
                "Measuring variance takes two training sets that share no row, "
                f"so it is measured at {size:,}, not {self.sizes[-1]:,}. "
            )
        if not cell["expected_error"] > 0:
            return (
                f"{text}With {self.amount(size)}, "
                f"{'some fits failed' if cell['n_failed'] else 'the fit is exact'}."
            )
        text += f"With {self.amount(size)} the error is {shown(cell, 'expected_error')}. "
        if self.loss.answer == "class":
            return text + self._split_by_vote(cell)
        bias = self.loss.words.bias
        text += (
            f"Of that, {shown(cell, 'variance')} ({self._variance_share:.0%}) is variance, "
            "the part that changes from one training set to the next. "
        )
        if "noise" in cell:
            return (
                f"{text}{bias.capitalize()} is {shown(cell, 'bias2')}, and noise, "
                f"which no model can predict, is {shown(cell, 'noise')}."
            )
        return (
            f"{text}The other {shown(cell, 'bias2_plus_noise')} is {bias} plus noise, "
            "which one table cannot tell apart."
        )

    def _split_by_vote(self, cell: xr.Dataset) -> str:
        if "noise" in cell:
            text = (
                f"The best possible rule has an error of {shown(cell, 'noise')}, which is the noise. The "
                f"majority vote of all fits adds {shown(cell, 'bias2')}, the systematic effect. "
            )
        else:
            text = f"The majority vote of all fits has an error of {shown(cell, 'bias2_plus_noise')}. "
        return (
            f"{text}Single fits add {shown(cell, 'variance')} to that, the variance effect. "
            "It is negative if they beat their majority. "
            f"Two fits disagree at {2 * float(cell['instability']):.0%} of the points."
        )

    @cached_property
    def _variance_share(self) -> float:
        if self.split_size is None:
            return np.nan
        cell = self.at(self.standing.lowest, self.split_size)
        return float(np.clip(cell["variance"] / cell["expected_error"].where(lambda error: error > 0), 0, 1))

    def _comparison(self) -> str:
        lowest, rivals = self.standing
        names, opening = (
            [describe(self.ds, cell) for cell in (lowest, *rivals)],
            f"With {self.amount(self.sizes[-1])},",
        )
        if not rivals:
            return (
                f"{opening} {names[0]} is better than every other, "
                "by more than two standard errors of the difference."
            )
        others = self.ds["variance"].size // len(self.sizes) - len(names)
        return (
            f"{opening} these are too close to tell apart: {listed(names, 4)}."
            + " The rest are clearly worse, or failed." * bool(others)
        )

    def _table(self) -> Rows:
        """All cells if they are few, and else each model's best and the next best of all."""
        last = self.ds.sel(sample_size=self.sizes[-1])
        free = list(self.standing.lowest)
        errors = (
            last["expected_error"].squeeze([dim for dim in grid_dims(last) if dim not in free]).fillna(np.inf)
        )
        order = np.argsort(errors.values, axis=None, kind="stable")
        models = last["model"].values[order] if "candidate" in free else np.zeros(len(order))
        firsts = np.unique(models, return_index=True)[1].tolist()
        places = sorted(
            {*firsts, *[i for i in range(len(order)) if i not in firsts][: max(0, MOST_ROWS - len(firsts))]}
        )
        ranked, rows = analysis.rank(last) if independent(last).sizes["replicate"] > 1 else None, []
        for place in places:
            positions = np.unravel_index(order[place], errors.shape)
            cell = {dim: last[dim].values.tolist()[i] for dim, i in zip(free, positions, strict=True)}
            row = [describe(self.ds, cell), shown(self.at(cell), "expected_error"), ""]
            if ranked is not None and place and not self.at(cell)["n_failed"]:
                own = ranked.sel(cell)
                row[-1] = with_error(own["difference"].item(), own["difference_se"].item()) + ", tied" * (
                    cell in self.standing.rivals
                )
            if self.split_size:
                row += [
                    shown(self.at(cell, self.split_size), name) for name in ("variance", bias_name(self.ds))
                ]
            flags = [
                word
                for name, word in (("heavy_tail", "heavy tail"), ("n_inaccurate", "inaccurate"))
                if self.at(cell)[name]
            ]
            rows.append([*row, ", ".join(flags)])
        header = ["", f"error at {self.sizes[-1]:,}", "above the lowest"]
        if self.split_size:
            words = part_names(self.ds)
            header += [f"{words[name]} at {self.split_size:,}" for name in ("variance", bias_name(self.ds))]
        return Rows([*header, ""], rows)

    def _more_rows(self) -> str:
        if len(self.sizes) < 2 or independent(self.ds).sizes["replicate"] < 2:
            return "More data: one sample size cannot say. Run several, such as this one and its halvings."
        curve = self.ds.sel(self.standing.lowest)
        curve = curve.squeeze([dim for dim in grid_dims(curve) if dim != "sample_size"])
        step = analysis.difference(curve, {"sample_size": self.sizes[-2]}, {"sample_size": self.sizes[-1]})
        gain, error = float(step["difference"]), float(step.get("difference_se", step["difference_sem"]))
        span = f"Going from {self.sizes[-2]:,} to {self.amount(self.sizes[-1])}"
        if not np.isfinite(gain):
            return f"More data: fits failed with {self.amount(self.sizes[-2])}, so the trend is not known."
        if gain > TIE * error:
            text = f"{span} lowered the error by {with_error(gain, error)}."
        else:
            text = f"{span} changed the error by {with_error(-gain, error)}, which is no clear gain."
        if len(self.sizes) < 3:
            return f"More data: {text}"
        ahead = analysis.extrapolate(curve, sample_size=MORE * self.sizes[-1]).squeeze()
        if not ahead["trusted"]:
            return f"More data: {text} The curve does not support a forecast beyond that."
        now, then = float(self.at(self.standing.lowest)["expected_error"]), float(ahead["expected_error"])
        verdict = "would help" if then < (1 - SMALL_SHARE / 2) * now else "would help little"
        return (
            f"More data {verdict}. {text} With {MORE * self.sizes[-1]:,} it should be about {rounded(then)}, "
            f"and between {rounded(float(ahead['low']))} and {rounded(float(ahead['high']))}."
        )

    def _averaging(self) -> str:
        share = self._variance_share
        if np.isnan(share) or self.split_size is None:
            return ""
        cell = self.at(self.standing.lowest, self.split_size)
        verdict = "could help" if share >= SMALL_SHARE else "would help little"
        text = (
            f"Averaging {verdict}. Averaging several fits, as bagging does, or a simpler model, works on the "
            f"{self.loss.words.variance}, which is {share:.0%} of the error "
            f"with {self.amount(self.split_size)}."
        )
        if "variance_seed" in cell and cell["variance_seed"] > 0:
            text += f" Averaging over many seeds alone would take off {shown(cell, 'variance_seed')}."
        return text

    def _another_model(self) -> str:
        if np.isnan(self._variance_share):
            return ""
        cell = self.at(self.standing.lowest, self.split_size)
        if "bias2" in cell:
            share = max(0.0, float(cell["bias2"] / cell["expected_error"]))
            verdict = "could help" if share >= SMALL_SHARE else "would help little"
            return f"A more flexible model {verdict}: {self.loss.words.bias} is {share:.0%} of the error."
        text = (
            "Another model, or better inputs, "
            f"could lower the other {1 - self._variance_share:.0%}, "
            "but only as far as that is bias and not noise."
        )
        if not self.standing.lowest:
            return f"{text} To find out, decompose a more flexible model beside this one."
        floors = (
            self.ds["bias2_plus_noise"]
            .sel(sample_size=self.split_size)
            .where(~self.ds["heavy_tail"].sel(sample_size=self.split_size))
        )
        if floors.isnull().all():
            return text
        least = floors.isel(floors.argmin(...))
        where = {dim: least[dim].item() for dim in self.standing.lowest}
        other = self.at(where, self.split_size)
        doubt = TIE * math.hypot(
            *(float(own.get("bias2_plus_noise_se", own["bias2_plus_noise_sem"])) for own in (cell, other))
        )
        if cell["bias2_plus_noise"] - other["bias2_plus_noise"] > doubt:
            return (
                f"{text} Some of it is bias: "
                f"{describe(self.ds, where)} leaves only {shown(other, 'bias2_plus_noise')}."
            )
        return f"{text} None of those tried here leaves clearly less."
