"""What would help, in words: an answer to each question, and its reason."""

import math
from typing import NamedTuple

from biasvar.analysis.cells import loss_of
from biasvar.analysis.outlook import MORE, WORTHWHILE, Outlook
from biasvar.analysis.verdict import Verdict
from biasvar.report import places, scores
from biasvar.report.names import listed, model_name, plus_minus, training_size, with_error
from biasvar.settings.wording import counted

THRESHOLD = f"To help is to lower the error by {WORTHWHILE:.0%} or more."

_ANSWERS = {
    "helps": "{Change} would help.",
    "little": "{Change} would help little.",
    "hurts": "{Change} hurts here.",
    "unknown": "This result cannot tell whether {change} would help.",
}
_OF_ANY_QUESTION = {
    "failed": "Its fits failed.",
    "exact": "The fit is exact already.",
    "wild": "A few wild or inaccurate fits decide the errors that would show it.",
    "noise": "Noise, which nothing removes, is {share:.0%} of the error.",
    "unsplit": "That needs a sample size at which the error is split.",
    "one size": "That needs the error at about half as much data too. Add such a sample size.",
}


class Advice(NamedTuple):
    answer: str
    reason: str = ""

    def __str__(self) -> str:
        return f"{self.answer} {self.reason}".strip()


def advice(verdict: Verdict) -> list[Advice]:
    """For the lowest error. Every question gets an answer."""
    questions = {
        "more data": (verdict.more_data, _of_more_data),
        "averaging": (verdict.averaging, _of_averaging),
        "a more flexible model": (verdict.flexibility, _of_flexibility),
    }
    found = []
    for change, (outlook, explain) in questions.items():
        answer = _ANSWERS[outlook.answer].format(change=change, Change=change.capitalize())
        common = _OF_ANY_QUESTION.get(outlook.basis)
        found.append(
            Advice(answer, common.format(share=outlook.share) if common else explain(verdict, outlook))
        )
    if _is_outdone(verdict):
        found.append(Advice("Another kind of model would help.", _of_reference(verdict)))
    if verdict.overfitted:
        names, best = (
            [model_name(verdict.ds, cell) for cell in verdict.overfitted],
            model_name(verdict.ds, verdict.standing.lowest),
        )
        reason = (
            f"Against {best}, {'they lose' if len(names) > 1 else 'it loses'} by variance, and hardly or not "
            "at all by bias."
        )
        found.append(Advice(f"Regularise {listed(names, 3)}.", reason))
    if on_scores := scores.learning(verdict):
        found.append(Advice(*on_scores))
    return found


def next_steps(verdict: Verdict) -> tuple[list[Advice], str]:
    """What to do, and in one line what would not help or is not known. It is all of the best model."""
    found, steps, answers = verdict.places, [], advice(verdict)[: 3 + _is_outdone(verdict)]
    constant = verdict.deciding_constant
    unproven = bool(constant and math.isfinite(constant.error) and constant.side < 1)
    if unproven:
        reason = "It is not shown to beat a constant. Look for better inputs, or another kind of model."
        steps.append(Advice("Do not rely on this model yet.", reason))
    if found and found.segments:
        own = found.segments[0]
        reason = (
            f"These {own.share:.0%} of the rows hold {own.error_share:.0%} of the error. An input may be "
            "missing for them."
        )
        steps.append(Advice(f"Look at the rows with {own.name}.", reason))
    if found and found.wrong:
        rows = counted(found.wrong.total, "row")
        steps.append(Advice(f"Check the labels of {rows}.", "See “Where is the error?” below."))
    outlooks = [own.answer for own in (verdict.more_data, verdict.averaging, verdict.flexibility)]
    helpful = [own for own, answer in zip(answers, [*outlooks, "helps"], strict=False) if answer == "helps"]
    doubt = " Even so, it may not beat the constant." * unproven
    steps += [Advice(own.answer, own.reason + doubt) for own in helpful]
    if not steps and verdict.flexibility.basis in ("noise", "exact") and set(outlooks) == {"little"}:
        steps.append(Advice("Little is left to gain.", answers[2].reason))
    if not steps and (additions := _additions(verdict)):
        reason = f"This one cannot tell yet what would help. Add {', and '.join(additions)}."
        steps.append(Advice("Run a wider study.", reason))
    # Where the noise is known, the reason below says whether another model has anything to gain.
    if not steps and verdict.flexibility.answer == "little" and "bias2" not in verdict.ds:
        reason = "A more flexible one of this kind would help little."
        steps.append(Advice("Try another kind of model, or better inputs.", reason))
    # Where nothing else is advised, the last question's reason says what is left to try.
    steps = steps or [answers[2]]
    taken = {own.answer for own in steps}
    return steps, " ".join(own.answer for own in answers if own.answer not in taken)


def _additions(verdict: Verdict) -> list[str]:
    """What would settle the questions that are open because the study lacks it."""
    lacking = {
        "a more flexible model": verdict.flexibility.answer == "unknown"
        and verdict.flexibility.basis in ("bias", "edge", "untried"),
        "half this sample size too, to see if size matters": verdict.more_data.basis == "one size",
    }
    return [addition for addition, lacks in lacking.items() if lacks]


def _is_outdone(verdict: Verdict) -> bool:
    """By the reference model, unless that is already the answer on flexibility."""
    return bool(verdict.reference_gain) and verdict.flexibility.basis != "bound"


def _of_more_data(verdict: Verdict, outlook: Outlook) -> str:
    ds, size, step = verdict.ds, verdict.standing.size, outlook.step
    if step is None:
        return (
            f"Variance is {outlook.share:.0%} of the error, and in such a model it falls in step with the "
            "data."
        )
    whose = "the best error" if verdict.standing.lowest else "the error"
    change = with_error(abs(step.value), step.se or 0)
    text = (
        f"Going from {outlook.size:,} to {training_size(ds, size)} "
        f"{'lowered' if step.value >= 0 else 'raised'} {whose} by {change}."
    )
    if outlook.basis == "peak ahead":
        return (
            f"{text} The model still fits its training data exactly. Its error may peak at about as many of "
            "them as it has parameters, and a penalty would lower that peak."
        )
    if outlook.answer == "hurts":
        return text
    if outlook.answer == "unknown":
        return f"{text} That leaves open whether {MORE} times as many would take off {WORTHWHILE:.0%}."
    if outlook.answer == "little":
        return f"{text} Even {MORE} times as many should take off less than {WORTHWHILE:.0%}."
    then = f", and {model_name(ds, outlook.cell)} may then be the best" if outlook.cell else ""
    share = 5 * max(1, round(20 * outlook.share))
    return f"{text} With {MORE} times as many, it should fall by roughly {share}%{then}."


def _of_averaging(verdict: Verdict, outlook: Outlook) -> str:
    at_size = f"with {training_size(verdict.ds, outlook.size)}"
    if outlook.basis == "seeds":
        return (
            f"The average of many fits that differ only in their seed takes off {outlook.share:.0%} "
            f"{at_size}."
        )
    if outlook.basis == "runs":
        together = "majority vote" if loss_of(verdict.ds).answer == "class" else "average"
        return f"The {together} of many such runs would take off {max(outlook.share, 0):.0%}."
    if outlook.basis == "settles":
        return (
            "An average of such fits to parts of the training data is much the same as one fit to all of it."
        )
    if outlook.basis == "variance":
        variance = loss_of(verdict.ds).words.variance
        return f"It lowers only the {variance}, which is {outlook.share:.0%} of the error {at_size}."
    parts = "halves" if abs(verdict.standing.size / outlook.size - 2) < 0.25 else f"sets of {outlook.size:,}"
    subject = f"An average of fits to random {parts} of the training data (bagging)"
    if outlook.answer == "helps":
        return f"{subject} should take off {outlook.share:.0%} or so, and perhaps more."
    if outlook.answer == "little":
        return f"{subject} gains little or nothing over one fit to all of it."
    return f"{subject} is within the uncertainty of one fit to all of it."


def _of_reference(verdict: Verdict) -> str:
    assert verdict.bound is not None
    return (
        f"On the same folds the reference, {places.reference_name(verdict.ds)}, has an error that is "
        f"{plus_minus(verdict.bound.gain)} lower, or {verdict.reference_gain:.0%}."
    )


def _of_flexibility(verdict: Verdict, outlook: Outlook) -> str:
    if outlook.basis == "bound":
        return _of_reference(verdict)
    ds, bias = verdict.ds, loss_of(verdict.ds).words.bias
    other = model_name(ds, outlook.cell or {})
    if outlook.basis == "edge":
        step, then = (
            ("and its error is", "Go further along that axis.")
            if outlook.answer == "helps"
            else ("but its error is only", "Another kind of model, or better inputs, may still do better.")
        )
        return (
            f"The best setting is the most flexible that was tried, {step} {outlook.share:.0%} below that of "
            f"{other}. {then}"
        )
    if outlook.basis == "interpolates":
        return "This one fits its training data almost exactly already. A smoother one may do better."
    if outlook.basis == "tried":
        assert outlook.step is not None
        text = f"{other} is more flexible, and its error is {plus_minus(outlook.step)} higher."
        if verdict.reference_gain:
            return text
        if "bias2" not in verdict.standing.shares:
            return f"{text} Another kind of model, or better inputs, may still do better."
        share = verdict.standing.shares["bias2"]
        return (
            f"{text} Another kind of model may suit the data better, since the {bias} is {share:.0%} of the "
            "error."
            if share >= 2 * WORTHWHILE
            else text
        )
    if outlook.basis == "bias":
        text = f"The {bias} is {outlook.share:.0%} of the error"
        if outlook.answer == "unknown":
            return f"{text}, but removing it may cost as much variance. Add such a model to find out."
        return (
            f"{text}, and there is little variance to set against that."
            if outlook.answer == "helps"
            else f"{text}."
        )
    if verdict.bound and verdict.bound.by_reference:
        return "The reference model is not clearly better, but it may miss what another would find."
    subject = "One table" if "table_y" in ds else "Labels alone"
    remedy = "To find out, decompose a more flexible model beside this one."
    return f"{subject} cannot tell {bias} from noise. {remedy}"
