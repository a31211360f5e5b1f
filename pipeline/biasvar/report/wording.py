"""A verdict in sentences. The terminal, the notebook and the page all take theirs from here."""

import json
import math

import xarray as xr

from biasvar.analysis.cells import Estimate, bias_name, is_constant, loss_of, rounding, sampling_of
from biasvar.analysis.verdict import Constant, Verdict, verdicts
from biasvar.report import places, scores
from biasvar.report.flags import caveats
from biasvar.report.names import describe, listed, model_name, plus_minus, rounded, shown, training_size
from biasvar.settings.wording import counted, shortened

NO_RESULT = (
    "Fits failed for every setting and sample size, so there is no error to give. The warnings say why."
)

_LEFT_OUT = {
    "seeds": "All runs had one training set, so the variance from other ones counts as bias here.",
    "resampled": "The runs' training sets overlap, so part of the variance from new ones counts as bias.",
}


def title(verdict: Verdict) -> str:
    """Of the setting of the data, where there are several."""
    return f"With {describe(verdict.ds, verdict.setting)}" if verdict.setting else ""


def headline(verdict: Verdict) -> str:
    """How large the error is, in the reader's units, and whether that beats a constant."""
    if verdict.standing.failed:
        return NO_RESULT
    loss = loss_of(verdict.ds)
    sentences = [
        scores.headline(verdict, _with(verdict)),
        _of_classifier(verdict) if loss.of_classes else _of_regressor(verdict),
        _against_constant(verdict),
        _in_units(verdict) if loss.squared_error else _explained(verdict),
    ]
    return " ".join(filter(None, [*sentences, caveats(verdict.standing.flags)]))


def in_short(verdict: Verdict) -> tuple[str, str]:
    """The headline's first figure, and how it stands against a constant's in the same units."""
    ds, standing, loss, constant = verdict.ds, verdict.standing, loss_of(verdict.ds), verdict.constant
    if standing.failed:
        return "No result", ""
    if verdict.scored and math.isfinite((own := standing.scores[verdict.scored.metric]).value):
        figure, constant = (
            f"{scores.name(ds, verdict.scored.metric)} {rounded(own.value)}",
            verdict.scored.constant,
        )
        theirs = f"gets {rounded(scores.of_constant(verdict))}"
    elif loss.of_classes:
        figure = f"wrong {_how_often(standing.estimates['error_rate'].value)}"
        rate = constant.error_rate if constant else None
        theirs = "" if rate is None else f"is wrong {_how_often(rate)}"
    else:
        power, name = (0.5, "root mean squared error") if has_root(ds) else (1, loss.words.error)
        figure = f"{name} {rounded(standing.error.value**power)}"
        theirs = f"gets {rounded(constant.error**power)}" if constant else ""
    figure = figure[0].upper() + figure[1:]
    if constant is None or not math.isfinite(constant.error):
        return figure, ""
    side = 0 if is_constant(ds, standing.lowest) else constant.side
    opening = {1: "Better", 0: "Not clearly better" if _may_gain(constant) else "No better", -1: "Worse"}[
        side
    ]
    if loss.answer not in ("number", "class") and not verdict.scored and side < 1:
        opening = f"By the {loss.words.error}, {opening.lower()}"
    return figure, f"{opening} than a constant guess{f', which {theirs}' * bool(theirs)}"


def likely_range(verdict: Verdict) -> str:
    """The 95% interval of that figure, in its units. Empty if it has none, or one too narrow to show."""
    ds, standing = verdict.ds, verdict.standing
    if standing.failed or "heavy_tail" in standing.flags:
        return ""
    own, power, unit = standing.error, 0.5 if has_root(ds) else 1, ""
    if verdict.scored and math.isfinite(standing.scores[verdict.scored.metric].value):
        own, power = standing.scores[verdict.scored.metric], 1
    elif loss_of(ds).of_classes:
        own, power, unit = standing.estimates["error_rate"], 1, "%"
    low, high = (own.low, own.high) if power == 1 else (max(own.low, 0) ** power, own.high**power)
    if not math.isfinite(high - low):
        return ""
    ends = [f"{float(f'{100 * end:.2g}'):g}%" if unit else rounded(end) for end in (low, high)]
    return f"very likely {ends[0]} to {ends[1]}" * (ends[0] != ends[1])


def beside_short(verdict: Verdict) -> str:
    """Whose that figure is, and how it goes with the error that the charts and the advice speak of."""
    ds, standing, loss = verdict.ds, verdict.standing, loss_of(verdict.ds)
    name, size = model_name(ds, standing.lowest), training_size(ds, standing.size)
    found = [f"That is for “{name}”, the best of those tried, with {size}."] * bool(name)
    error = f"{loss.words.error} is {plus_minus(standing.error)}"
    if verdict.scored and loss.of_classes:
        found.append(f"It is wrong {_how_often(standing.estimates['error_rate'].value)}.")
    if loss.of_classes and loss.answer != "class":
        found.append(f"Its {error}, which rates its probabilities; 0 is best.")
    elif not loss.of_classes and (verdict.scored or has_root(ds)):
        found.append(f"Its {error}." if verdict.scored else f"Before the root, its {error}.")
    return " ".join(found)


def has_root(ds: xr.Dataset) -> bool:
    """Whether the root of the error is in the units of the labels."""
    return loss_of(ds).squared_error and "output" not in ds.dims


def _may_gain(constant: Constant) -> bool:
    return constant.gain.value > 0.05 * constant.error


def first_answer(ds: xr.Dataset) -> str:
    """From a part of the work."""
    verdict = verdicts(ds)[-1]
    count = int(ds["n_replicates"].max())
    text = f"A first answer, from {count:,} replicates: {headline(verdict)}"
    if (parts := verdict.split) and parts.shares and loss_of(ds).answer != "class":
        text += f" With {training_size(ds, parts.size)}, {parts.shares['variance']:.0%} is variance."
    return text


def _with(verdict: Verdict) -> str:
    facts = [training_size(verdict.ds, verdict.standing.size), describe(verdict.ds, verdict.setting)]
    return f"With {' and '.join(filter(None, facts))}"


def _of_regressor(verdict: Verdict) -> str:
    error, name = verdict.standing.error, model_name(verdict.ds, verdict.standing.lowest)
    if verdict.scored:
        return f"Its {loss_of(verdict.ds).words.error} is {plus_minus(error)}."
    return (
        f"{_with(verdict)}, the {loss_of(verdict.ds).words.error} on new data is {plus_minus(error)}"
        f"{f' for {name}' if name else ''}."
    )


def _explained(verdict: Verdict) -> str:
    """A deviance has no units, so it is set against the constant's."""
    constant = verdict.constant
    if loss_of(verdict.ds).of_classes or constant is None or constant.side < 1:
        return ""
    return f"The model removes {constant.gain.value / constant.error:.0%} of that."


def _in_units(verdict: Verdict) -> str:
    ds, root = verdict.ds, verdict.standing.error.value**0.5
    target = shortened(json.loads(ds.attrs["table"])["response"]["name"], 30) if "table" in ds.attrs else "y"
    if "output" in ds.dims:
        errors = ds["output_error"].sel(verdict.standing.lowest).sel(sample_size=verdict.standing.size)
        roots = [
            f"{rounded(error**0.5)} for {shortened(name, 30)}"
            for name, error in errors.to_series().sort_values(ascending=False).items()
        ]
        return f"That is a mean over the outputs. Their root mean squared errors are {listed(roots, 4)}."
    return f"In the units of {target}, the model's root mean squared error is {rounded(root)}."


def _of_classifier(verdict: Verdict) -> str:
    standing, loss = verdict.standing, loss_of(verdict.ds)
    rate = standing.estimates["error_rate"]
    subject = f"{_with(verdict)}, {model_name(verdict.ds, standing.lowest) or 'the model'}"
    text = f"{'It' if verdict.scored else subject} is wrong {_how_often(rate.value)} on new data"
    text += f", an error rate of {plus_minus(rate)}."
    return (
        text if loss.answer == "class" else f"{text} Its {loss.words.error} is {plus_minus(standing.error)}."
    )


def _how_often(rate: float) -> str:
    """Out of as many as it takes to show a small rate."""
    out_of = next(
        (count for count in (100, 1000, 10_000) if rate * count >= 0.95), 100_000 if rate > 0 else 100
    )
    return f"{counted(round(rate * out_of), 'time')} in {out_of:,}"


def _against_constant(verdict: Verdict) -> str:
    constant, loss = verdict.constant, loss_of(verdict.ds)
    if is_constant(verdict.ds, verdict.standing.lowest):
        return (
            "Nothing that was tried does better than a constant."
            if verdict.standing.lowest
            else "This model is a constant."
        )
    if constant is None:
        return ""
    opening = {1: "That beats", 0: "That is no better than", -1: "That is worse than"}[constant.side]
    if constant.side == 0 and _may_gain(constant):
        opening = "That is not clearly better than"
    text = f"{opening} a constant: always predicting {loss.words.constant} gives {rounded(constant.error)}"
    if constant.error_rate is not None and loss.answer != "class":
        text += f", and the commonest class is wrong {_how_often(constant.error_rate)}"
    return f"{text}."


def precision(verdict: Verdict) -> str:
    """How well the error is known."""
    standing, few = verdict.standing, verdict.few_rows
    sentences = []
    for metric, own in list(standing.scores.items())[:1]:
        if own.se and own.low < own.high:
            sentences.append(f"The 95% interval of the {scores.name(verdict.ds, metric)} is {_ends(own)}.")
    if "heavy_tail" not in standing.flags and standing.error.se:
        sentences.append(
            f"The 95% interval of the {loss_of(verdict.ds).words.error} is {_ends(standing.error)}."
        )
    if few:
        typical = "the root mean squared error" if loss_of(verdict.ds).squared_error else "the mean suggests"
        sentences.append(
            f"{few.share:.0%} of the error lies in {counted(few.rows, 'row')} or fewer, so most rows are "
            f"missed by less than {typical}, and another table could give quite another figure."
        )
    if standing.tied:
        sentences.append(
            f"This is the {'best' if standing.scores else 'lowest'} estimate, "
            f"but it is tied with {counted(standing.tied, 'other')}."
        )
    return " ".join(sentences)


def _ends(estimate: Estimate) -> str:
    """With enough digits to tell them apart."""
    digits = next(
        (
            count
            for count in range(3, 8)
            if f"{estimate.low:.{count - 1}g}" != f"{estimate.high:.{count - 1}g}"
        ),
        8,
    )
    return " to ".join(f"{float(f'{end:.{digits}g}'):.10g}" for end in (estimate.low, estimate.high))


def comparison(verdict: Verdict) -> str:
    """Empty where there is nothing to choose."""
    ds, standing = verdict.ds, verdict.standing
    if not standing.lowest or standing.failed:
        return ""
    names = [model_name(ds, cell) for cell in (standing.lowest, *standing.rivals)]
    cells = ds["n_failed"].sel(sample_size=standing.size)
    failed = bool(cells.any())
    if standing.tied:
        rest = (
            f" The rest are clearly worse{', or failed' * failed}." if cells.size > standing.tied + 1 else ""
        )
        text = f"These are too close to tell apart: {listed(names, 4, standing.tied + 1)}.{rest}"
    else:
        text = f"Of those tried, {names[0]} is better than every other{' that has a result' * failed}."
    if verdict.scored:
        text = f"The {scores.name(ds, verdict.scored.metric)} decides. {text} {scores.disagreement(verdict)}"
    return text.strip()


def split(verdict: Verdict) -> str:
    """What the error is made of."""
    ds, parts, size = verdict.ds, verdict.split, verdict.standing.size
    if parts is None:
        can_pair = "overlap" in ds and not ds["overlap"].all()
        remedy = "At the sizes where it can be, fits failed." if can_pair else "Add such a sample size."
        return (
            "This result cannot tell, since the error is split only up to half of the training rows. "
            f"{remedy}"
        )
    text = f"With {training_size(ds, parts.size)}"
    if parts.size != size:
        reason = "Measuring variance takes two training sets that share no row"
        text = f"{reason}, so it is measured at {parts.size:,}, not {size:,}. {text}"
    if not parts.shares:
        return f"{text}, the fit is exact."
    sentences = [
        f"{text} the {loss_of(ds).words.error if verdict.scored else 'error'} is {plus_minus(parts.error)}.",
        caveats(parts.flags) if parts.size != size else "",
    ]
    sentences.append(_by_vote(verdict) if loss_of(ds).answer == "class" else _by_average(verdict))
    sentences += [places.bound(verdict), places.known_noise(ds)]
    if loss_of(ds).answer != "class" and parts.estimates[bias_name(ds)].value < -rounding(ds):
        sentences.append(below_zero(ds))
    if verdict.variance_in_few_rows:
        sentences.append("A few rows hold much of the variance, so it is only roughly known.")
    if sampling_of(ds).runs in _LEFT_OUT:
        sentences.append(_LEFT_OUT[str(sampling_of(ds).runs)])
    if sampling_of(ds).pool and not loss_of(ds).quadratic:
        sentences.append(
            "Under this loss the split holds given this table, since all training sets come from it. That "
            f"understates the variance beyond its ±, which {_quadratic_loss(verdict)} does not."
        )
    return " ".join(filter(None, sentences))


def below_zero(ds: xr.Dataset) -> str:
    if loss_of(ds).answer == "class":
        return "A part is negative where it lowers the error, as variance does where the usual fit is wrong."
    bias = loss_of(ds).words.bias
    return f"The true {bias} is never negative. Its estimate can be, where it is too small to measure."


def _quadratic_loss(verdict: Verdict) -> str:
    return "the Brier score" if loss_of(verdict.ds).of_classes else "squared error"


def _by_average(verdict: Verdict) -> str:
    assert verdict.split is not None
    shown_parts = {name: plus_minus(estimate) for name, estimate in verdict.split.estimates.items()}
    bias = loss_of(verdict.ds).words.bias
    changing = "seed" if sampling_of(verdict.ds).runs == "seeds" else "training set"
    text = (
        f"Of that, {shown_parts['variance']} ({verdict.split.shares['variance']:.0%}) is variance, "
        f"the part that changes from one {changing} to the next."
    )
    if "noise" in shown_parts:
        return (
            f"{text} {bias.capitalize()} is {shown_parts['bias2']}, and noise, which no model can predict, "
            f"is {shown_parts['noise']}."
        )
    rest = f"{text} The other {shown_parts['bias2_plus_noise']} is {bias} plus noise"
    if "table_y" not in verdict.ds:
        return f"{rest}, which can be told apart if the generator also returns the truth."
    return f"{rest}." if verdict.bound else f"{rest}, which one table cannot tell apart."


def _by_vote(verdict: Verdict) -> str:
    assert verdict.split is not None
    cell = verdict.ds.sel(verdict.standing.lowest | {"sample_size": verdict.split.size})
    text = f"The majority vote of all fits has an error of {shown(cell, bias_name(cell))}."
    if "noise" in cell:
        text = (
            f"The best possible rule has an error of {shown(cell, 'noise')}, which is the noise. The "
            f"majority vote of all fits adds {shown(cell, 'bias2')}, the systematic effect."
        )
    return (
        f"{text} Single fits add {shown(cell, 'variance')} to that, the variance effect. It is negative if "
        f"they beat their majority. Two fits disagree at {2 * float(cell['instability']):.0%} of the points."
    )
