"""A threshold for each label, for the macro or the micro average."""

import numbers
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from phicut._arrays import Array
from phicut._classes.partial import donations_of
from phicut._classes.shared_curve import LabelCandidates, SharedCurve
from phicut._data.matrix import Matrix
from phicut._errors import InfeasibleError, listed
from phicut._messages import Message, joined
from phicut._search.cells import Batch, runs_backwards
from phicut._search.exact import best_cut
from phicut._search.goal import Goal
from phicut._search.source import ArraySource, ResultT, thread_count
from phicut._segments.optimism import FOLDS
from phicut._stats.binomial import normal_quantile
from phicut._stats.options import Options
from phicut._stats.shape import clearly_backwards
from phicut._stats.study import Study
from phicut._threshold.tuner import tune_threshold
from phicut.metrics._catalog import Builtin, cost
from phicut.metrics._constraints import parse_with_labels
from phicut.metrics._counts import Counts
from phicut.metrics._derivative import delta
from phicut.metrics._multiclass import binary_metric

_LABELS_FOR_A_THREAD = 4  # fewer do not repay the cost of starting one
_MOST_EXPLAINED = 10  # infeasible labels; any more are only named
_FALSE_WARNING = 0.03  # the chance that any label of mere noise seems to run backwards


class LabelCut(NamedTuple):
    """One label's tuned threshold."""

    threshold: float | None
    direction: str
    optimism: Array  # by how much its four counts on these rows are expected to be off
    errors: Array = np.zeros((FOLDS, 4))  # of that, as in `Optimism`


@dataclass(frozen=True)
class LabelTuner:
    """Tunes a threshold for each column of ``rows``; ``names`` are the labels'."""

    rows: Matrix
    names: list[str]
    options: Options

    def cuts(self) -> list[LabelCut]:
        if self.options.method_used == "smooth":
            return self._by_shared_curve()
        if self.options.average == "micro":
            return self._micro_either_way()
        return self._each_alone(lambda *own: _cut(*own)[0])

    def _by_shared_curve(self) -> list[LabelCut]:
        found = self._each_alone(LabelCandidates.of)
        labels = [label for label in found if isinstance(label, LabelCandidates)]
        settled = [_one_answer(study)[1] for study in self.studies if _has_one_value(study)]
        plain = replace(self.options, constraints=(), guarantee=False, _keys=())
        curve = SharedCurve(labels, sum(settled, np.zeros(4)), plain)
        chosen = [LabelCut(*cut, np.zeros(4)) for cut in (curve.thresholds() if labels else [])]
        if labels and self.options.n_resamples:
            counts, errors = curve.optimism()
            each = zip(chosen, counts, errors.swapaxes(0, 1), strict=True)
            chosen = [cut._replace(optimism=own, errors=off) for cut, own, off in each]
        cuts = iter(chosen)
        return [own if isinstance(own, LabelCut) else next(cuts) for own in found]

    def _each_alone(self, work: Callable[[Study, Options], ResultT]) -> list[ResultT | LabelCut]:
        """What ``work`` makes of each label under its own constraints, or else its one answer.

        A guarantee is for all labels together: those that it binds share the chance of error.
        That is Bonferroni's correction, which holds however the labels depend on each other.
        """
        each = self.options.for_labels(self.names)
        if (sharing := sum(options.guarantee for options in each)) > 1:
            confidence = 1 - (1 - self.options.confidence) / sharing
            each = [replace(options, confidence=confidence) for options in each]
        named = {constraint.label for constraint in parse_with_labels(self.options.constraints)}
        failures = {}

        def attempt(label: int) -> Any:
            study, options = self.studies[label], each[label]
            try:
                if not _has_one_value(study):
                    return work(study, options)
                cut, counts = _one_answer(study)
                if options.guarantee or self.names[label] in named:
                    _check_untuned(Counts(*counts), options)
                return cut
            except InfeasibleError as error:
                failures[label] = error.args[0]

        found = self._for_each_label(attempt)
        if failures:
            by_name = {self.names[label]: failures[label] for label in sorted(failures)}
            raise _infeasible(by_name, sharing, self.options.confidence)
        return found

    def check_guarantee(self) -> None:
        """Refuse rows that are not independent, for each label that has a guarantee."""
        for study, options in zip(self.studies, self.options.for_labels(self.names), strict=True):
            if options.guarantee and len(study.source.batch.scores):
                study.check_guarantee(options)

    def _micro_either_way(self) -> list[LabelCut]:
        """A label whose lower scores are flagged is tuned on their negatives."""
        lower = np.full(len(self.names), self.options.direction == "lower")
        for at, study in enumerate(self.studies if self.options.direction == "auto" else ()):
            if not _has_one_value(study):
                lower[at] = best_cut(study.source, self.options.goal).direction == "lower"
        scores = (
            np.where(lower, -self.rows.scores, self.rows.scores)
            if lower.any()
            else self.rows.scores
        )
        options = replace(self.options, direction="higher")
        studies = [
            replace(
                own, source=ArraySource(own.source.batch._replace(scores=-own.source.batch.scores))
            )
            if lower[at]
            else own
            for at, own in enumerate(self.rows.studies)
        ]
        rows = self.rows._replace(scores=scores, studies=studies)
        cuts = LabelTuner(rows, self.names, options)._micro()
        return [
            cut._replace(threshold=cut.threshold and -cut.threshold, direction="lower")
            if turned
            else cut
            for cut, turned in zip(cuts, lower, strict=True)
        ]

    def _micro(self) -> list[LabelCut]:
        """At the optimum all labels share one break-even probability, and so one cost ratio."""
        batches, goal = [study.source.batch for study in self.studies], self.options.goal
        share = _break_even([batch for batch in batches if len(batch.scores)], goal)
        priced = replace(self.options, metric=cost(fp=share, fn=1 - share))
        tuned = self._for_each_label(lambda at: _cut(self.studies[at], priced))
        cuts, expected = zip(*tuned, strict=True)
        if self.options.method == "exact":
            return list(cuts)
        # Where the scores are on one scale, one threshold for all is steadier.
        stacked, rows = Batch.stack(batches), np.nonzero(self.rows.labelled.T)[1]
        if self.rows.studies:
            rows = np.concatenate([donations_of(study).donors for study in self.studies])
        design = self.rows.design.repeated(rows, stacked.weights)
        shared, together = _cut(Study(ArraySource(stacked), design), self.options)
        if goal.merit(Counts(*together)) < goal.merit(Counts(*np.sum(expected, axis=0))):
            return list(cuts)
        positives = np.array([self.rows.mass_of(at) @ y for at, y in enumerate(self.rows.truth.T)])
        return [shared._replace(optimism=shared.optimism * p / positives.sum()) for p in positives]

    def backwards(self) -> Array:
        """Which labels' scores seem to run against the one direction, and which clearly do."""
        found, size = np.zeros((2, len(self.names)), dtype=bool), len(self.names)
        errors = normal_quantile(1 - 2 * _FALSE_WARNING / size)
        for label, study in enumerate(self.studies):
            if self.options.direction != "auto" and not _has_one_value(study):
                cells, direction = study.source.survey, self.options.direction_used
                found[0, label] = runs_backwards(cells, direction, errors)
                found[1, label] = clearly_backwards(study, self.options, size)
        return found

    def _for_each_label(self, work: Callable[[int], ResultT]) -> list[ResultT]:
        """In threads, unless the labels share a generator or call a function of the user's."""
        seeded = isinstance(self.options.random_state, numbers.Integral)
        builtin = isinstance(binary_metric(self.options.metric_used), Builtin)
        labels, threads = (
            range(len(self.names)),
            min(thread_count(), len(self.names) // _LABELS_FOR_A_THREAD),
        )
        if not (seeded and builtin and self.options.n_resamples) or threads < 2:
            return list(map(work, labels))
        with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
            return list(pool.map(work, labels))

    @cached_property
    def studies(self) -> list[Study]:
        """Each label's own rows."""
        if self.rows.studies:
            return list(self.rows.studies)
        scores, truth, design, studies = self.rows.scores, self.rows.truth, self.rows.design, []
        for at, known in enumerate(self.rows.labelled.T):
            rows = slice(None) if known.all() else known
            weights = None if design.weights is None else self.rows.mass_of(at)
            batch = Batch(scores[:, at], truth[:, at], weights).rows(rows)
            own = replace(design.of_rows(rows), weights=batch.weights)
            studies.append(Study(ArraySource(batch), own))
        return studies


def _cut(study: Study, options: Options) -> tuple[LabelCut, Array]:
    """One label's own, and the counts to expect."""
    if _has_one_value(study):
        return _one_answer(study)
    tuned = tune_threshold(study, options)
    seen = np.array(tuned.cut.counts)
    expected = np.array(tuned.uncertainty.posterior.expected) if tuned.uncertainty else seen
    return LabelCut(tuned.threshold, tuned.cut.direction, seen - expected), expected


def _one_answer(study: Study) -> tuple[LabelCut, Array]:
    """For a label of one value, with its counts."""
    _, positive, weights = study.source.batch
    always = bool(positive.any())
    cut = LabelCut(-np.inf if always else None, "higher", np.zeros(4))
    return cut, (len(positive) if weights is None else weights.sum()) * np.eye(4)[
        0 if always else 3
    ]


def _has_one_value(study: Study) -> bool:
    positive = study.source.batch.positive
    return bool(positive.all() or not positive.any())


def _check_untuned(counts: Counts, options: Options) -> None:
    """A label of one value gets one answer, which is chosen with no regard to its constraints."""
    if any(counts) and not options.guarantee and options.goal.feasible(counts):
        return
    cause = "Every row has it" if counts.tp else "No row has it"
    wanted = options.goal.constraints_text
    raise InfeasibleError(
        f"{cause if any(counts) else 'No row is labelled for it'}, so no threshold can be chosen "
        f"for {wanted}. Give rows with and without it, or constrain only the other labels."
    )


def _infeasible(failures: dict[str, str], sharing: int, confidence: float) -> InfeasibleError:
    """``sharing`` is the number of labels that share a guarantee."""
    told: list[str] = [
        Message("For the label {!r}: {}", *failure)
        for failure in list(failures.items())[:_MOST_EXPLAINED]
    ]
    if len(failures) > 1:
        told.insert(0, f"The constraints cannot be met for {listed(failures, len(failures))}.")
    if sharing > 1:
        told.append(
            f"For {100 * confidence:g}% confidence in {sharing:,} labels together, each needs "
            f"{100 - 100 * (1 - confidence) / sharing:g}%."
        )
    return InfeasibleError(joined(" ", told))


def _break_even(batches: list[Batch], goal: Goal) -> float:
    """A probability at the best shared cut on each label's isotonic scores."""
    from scipy.optimize import isotonic_regression

    parts = []
    for batch in batches:
        mass = ArraySource(batch).count(None, by_score=True).mass
        fit = isotonic_regression(mass[1] / mass.sum(axis=0), weights=mass.sum(axis=0))
        pooled = np.add.reduceat(mass, fit.blocks[:-1], axis=1)
        levels = (pooled[1] / pooled.sum(axis=0)).round(12)
        steps = Batch(np.tile(levels, 2), np.repeat([False, True], len(levels)), pooled.ravel())
        parts.append(steps.rows(pooled.ravel() > 0))
    cut = best_cut(ArraySource(Batch.stack(parts)), goal)
    under = cut.cells.high[cut.edge - 1] if cut.edge else 0.0
    over = cut.cells.low[cut.edge] if cut.edge < len(cut.cells) else 1.0
    exact = delta(goal.metric, cut.counts)
    share = exact if exact is not None and under < exact < over else (under + over) / 2
    # At 0 every row must be flagged, even a sure negative.
    return float(share if cut.edge else min(share, over - 1e-9))
