"""The user's own scores. Each is a mean over the folds, from the fits that the error needs anyway."""

import hashlib
import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from biasvar.arrays import Array, Index
from biasvar.recorders.recorder import (
    Batch,
    Estimates,
    Load,
    Measurements,
    Recorder,
    Variable,
    for_population,
    with_sem,
)
from biasvar.recorders.scorers import Scorer
from biasvar.recorders.subject import Fold, Subject
from biasvar.settings.section import SettingError
from biasvar.stats import scores
from biasvar.stats.blocks import MOST_BLOCKS
from biasvar.stats.moments import Kept, Spread, Summary
from biasvar.stats.scores import Score

JACKKNIFED = 4
"""So many replicates are scored again without each block of test rows. This belongs to the store format."""

_MEANING = "score, as a mean over the folds"


class UserScores(Recorder):
    variables = {
        **with_sem("score", Variable(_MEANING, ("metric",), undefined="it could not be computed for a fit")),
        **for_population("score", _MEANING, ("metric",)),
        "replicate_score": Variable("score of one replicate", ("metric", "replicate"), True, None),
        "block_score": Variable("pseudo-value of the score on a block", ("metric", "block"), undefined=None),
        "constant_score": Variable("score of a constant prediction", ("metric",), True, None),
        "block_constant_score": Variable("its pseudo-value on a block", ("metric", "block"), True, None),
    }
    dimensions: ClassVar[dict[str, str]] = {
        "metric": "name of the score",
        "metric_sign": "-1 where the score is the negative of an error",
    }

    @classmethod
    def applies(cls, subject: Subject) -> bool:
        return bool(subject.scorers)

    def load(self) -> Load:
        each = self.subject.cells * len(self.subject.scorers)
        return Load(
            held=each * (MOST_BLOCKS + 1),
            summary=each * (JACKKNIFED * MOST_BLOCKS + 2),
            kept=each,
            result=each * (2 * MOST_BLOCKS + 6),
            seconds=each * (5e-4 * len(self.subject.folds) + 1e-7 * self.subject.test_size),
        )

    def check(self) -> None:
        setup = self.subject.setup
        for scorer in self.subject.scorers:
            if self.subject.model.methods(setup).isdisjoint(scorer.methods):
                remedy = "Use a classifier that has it" if setup.classes else "Use a classifier"
                raise SettingError(
                    "model",
                    f"gives no {' or '.join(scorer.methods)}, which the score {scorer.name} needs. {remedy}, "
                    'with loss = "brier" if it gives probabilities, or another score.',
                )
            for number, fold in enumerate(self.subject.folds):
                if fault := self._fault(scorer, fold):
                    raise SettingError("scoring", f"{scorer.name} cannot score fold {number}: {fault}")

    def _fault(self, scorer: Scorer, fold: Fold) -> str | None:
        """Found on a perfect classifier, or on a constant number."""
        labels, classes, weights = self._labels(fold), fold.setup.classes, self._weights(fold)
        answers = labels if classes else np.broadcast_to(fold.source.constant, labels.shape)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("ignore")
            warnings.filterwarnings("always", category=UserWarning, module="sklearn.metrics")
            try:
                value = scorer.prepared(labels, answers, classes, quiet=False)(weights)
            except (ValueError, TypeError) as error:
                cause = str(error)
            else:
                lacks = bool(classes) and not (weights @ labels).all()
                if np.isfinite(value) and not (caught and lacks):
                    return None
                cause = str(caught[0].message) if caught else f"it gives {value}"
        if classes and not (counts := weights @ labels).all():
            lacking = classes[int(counts.argmin())]
            return (
                f"none of its test rows has the class {lacking!r}. Use cv=StratifiedKFold(), or fewer folds."
            )
        return f"{' '.join(cause.split()).rstrip('.')}. Choose a score that suits these labels and weights."

    @staticmethod
    def _labels(fold: Fold) -> Array:
        return fold.source.holdout.labels.reshape(fold.source.test_size, -1)

    @staticmethod
    def _weights(fold: Fold) -> Array:
        weights = fold.source.holdout.weights
        return np.ones(fold.source.test_size) if weights is None else weights

    @cached_property
    def _edges(self) -> dict[int, Index]:
        """Of all blocks, among each fold's own test points. The key is the fold's `id`."""
        folds, blocks = self.subject.folds, self.subject.holdout.blocks
        edges, firsts = (
            np.append(blocks.starts, blocks.points),
            np.cumsum([0, *(f.source.test_size for f in folds)]),
        )
        return {
            id(f): np.clip(edges - first, 0, f.source.test_size)
            for f, first in zip(folds, firsts, strict=False)
        }

    @cached_property
    def _latest(self) -> dict[Any, Any]:
        return {}

    def _by_block(self, fold: Fold, score: Score) -> Array:
        return scores.by_block(score, self._weights(fold), self._edges[id(fold)])

    def measure(self, batch: Batch) -> Measurements:
        fold, fits, scorers = batch.fold, batch.fits, self.subject.scorers
        x, labels, weights = fold.source.holdout.x, self._labels(fold), self._weights(fold)
        rows, columns, count = batch.failed.shape
        values = np.full((rows, columns, len(scorers), count), np.nan)
        blocks = np.zeros((rows, columns, len(scorers), len(self._edges[id(fold)]) - 1, count))
        answers = {
            methods: fits.respond(x, methods) if fits.respond else fits.predict(x[None])
            for methods in {scorer.methods for scorer in scorers}
        }
        for row, column, k in np.argwhere(~batch.failed):
            for i, scorer in enumerate(scorers):
                own = answers[scorer.methods][row][column, :, k].reshape(labels.shape)
                score = scorer.prepared(labels, own, fold.setup.classes)
                values[row, column, i, k] = score(weights)
                if batch.sample.replicates[k] < JACKKNIFED:
                    # On a whole pool, most models give every replicate the same answers.
                    key, digest = (id(fold), row, column, i), hashlib.sha256(own.tobytes()).digest()
                    if self._latest.get(key, [None])[0] != digest:
                        self._latest[key] = digest, self._by_block(fold, score)
                    blocks[row, column, i, :, k] = self._latest[key][1]
        return {"score": values, "block_score": blocks}

    def combine(self, folds: Sequence[Measurements]) -> Measurements:
        means = {name: np.mean([fold[name] for fold in folds], axis=0) for name in folds[0]}
        return means | {"score_in_folds": np.stack([fold["score"] for fold in folds], axis=3)}

    def reduce(self, found: Measurements, replicates: range) -> Summary:
        in_folds = {name: Spread.of(found[name]) for name in found.keys() & {"score_in_folds"}}
        return in_folds | {
            "score": Spread.of(self.units(found["score"])),
            "replicate_score": self.first_few(found["score"], replicates),
            "block_score": Kept(found["block_score"][..., : max(0, JACKKNIFED - replicates.start)].copy()),
        }

    def _pseudo_values(self, mean: Array, parts: Array) -> Array:
        """From the folds' mean of `scores.by_block`. Their weighted mean is the score. (...), (..., block)"""
        shares = self.subject.holdout.blocks.shares
        of_folds = np.mean([self._by_block(fold, lambda weights: 1.0) for fold in self.subject.folds], axis=0)
        deviations = (parts - of_folds * mean[..., None]) / np.where(shares > 0, shares, 1)
        return np.asarray(mean[..., None] + deviations - (deviations @ shares)[..., None])

    def _of_constant(self, scorer: Scorer) -> tuple[Array, Array]:
        values, parts = [], []
        for fold in self.subject.folds:
            answers = np.broadcast_to(fold.source.constant, self._labels(fold).shape)
            score = scorer.prepared(self._labels(fold), answers, fold.setup.classes)
            values.append(score(self._weights(fold)))
            parts.append(self._by_block(fold, score))
        return np.mean(values, axis=0), np.mean(parts, axis=0)

    def finalize(self, summary: Summary, found: Estimates) -> Estimates:
        own, subject, kept = summary["score"], self.subject, summary["replicate_score"].value
        first = kept[..., :JACKKNIFED].mean(axis=-1)
        blocks = (
            self._pseudo_values(first, summary["block_score"].value.mean(axis=-1))
            + (own.mean - first)[..., None]
        )
        bars, sem = subject.error_bars(own.count), self.mean_and_sem(summary, "score")[1]
        even = bars.around("score", own.mean, sem, blocks, even=True)
        # An error is skewed, and so gets the interval that the expected error has.
        as_error = bars.around("score", -own.mean, sem, -blocks)
        is_error = np.array([scorer.sign < 0 for scorer in subject.scorers]) & (own.mean < 0)
        for end, other in (("score_low", "score_high"), ("score_high", "score_low")):
            even[end] = np.where(is_error, -as_error[other], even[end])
        is_share = np.array(
            [
                scorer.sign > 0 and scorer.builtin not in (None, "mutual_info_score")
                for scorer in subject.scorers
            ]
        )
        even["score_high"] = np.where(is_share, np.minimum(even["score_high"], 1), even["score_high"])
        constant, parts = (
            np.array(side) for side in zip(*map(self._of_constant, subject.scorers), strict=True)
        )
        return even | {
            "replicate_score": kept[..., : subject.keep["replicates"]],
            "block_score": blocks,
            "constant_score": np.broadcast_to(constant, own.mean.shape),
            "block_constant_score": np.broadcast_to(self._pseudo_values(constant, parts), blocks.shape),
        }

    def coordinates(self) -> dict[str, tuple[str, Any]]:
        scorers = self.subject.scorers
        return {
            "metric": ("metric", np.array([scorer.name for scorer in scorers], object)),
            "metric_sign": ("metric", np.array([scorer.sign for scorer in scorers])),
        }
