"""Comparing rival scores, from checked rows to the result."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from phicut import _progress
from phicut._arrays import Array
from phicut._compare.result import Comparison, Difference, expected_value
from phicut._data.judging import with_checked_scale, with_decisions
from phicut._data.sample import Sample
from phicut._errors import InfeasibleError, InputError, listed
from phicut._labels import loose_key
from phicut._messages import Message
from phicut._results.base import Frozen
from phicut._results.unknown import check_known
from phicut._rules.base import Rule
from phicut._rules.decisions import is_constant
from phicut._stats.auc import Auc, covariance, holm
from phicut._stats.binomial import normal_quantile
from phicut._stats.distributions import distributions
from phicut._stats.intervals import Interval, posterior_of
from phicut._stats.optimism import MOST_ERRORS, Optimism
from phicut._stats.options import Options
from phicut._stats.resampling import CountTable, ratio
from phicut._stats.study import Study
from phicut._threshold.assumptions import check_directions
from phicut._threshold.evaluation import evaluate_sample
from phicut._threshold.result import Evaluation, Tuning
from phicut._threshold.tuning import tune_sample
from phicut.metrics._counts import as_table

Results = dict[str, Tuning | Evaluation]


class ByMetric:
    """How rivals are measured: here, by a metric of their counts."""

    def tuned(self, sample: Sample, options: Options) -> Tuning:
        return tune_sample(sample, options)

    def evaluated(self, rule: Any, sample: Sample, options: Options) -> Evaluation:
        return evaluate_sample(rule, sample, options)

    def paired_draws(
        self, results: Results, samples: Mapping[str, Sample], options: Options
    ) -> dict[str, Array]:
        """What each rule's metric may be on the population, in the same replicates of the rows."""
        rng, first = options.generator(), next(iter(samples.values()))
        flags = flags_of(results, samples)
        tables = _paired_tables(flags, first, options.n_resamples, rng)
        prevalence, draws = first.design.prevalence_draws(options.n_resamples, rng), {}
        noise: dict[bytes, Array] = {}
        for (name, result), table, flagged in zip(results.items(), tables, flags, strict=True):
            optimism = (
                Optimism(as_table(result._optimism())) if isinstance(result, Tuning) else None
            )
            found = posterior_of(
                *table, prevalence, rng, optimism, constant=is_constant(result.rule)
            )
            # With partial labels, a rule's own estimate also counts the rows that have none.
            centre = options.goal.value(found.expected)
            shift = expected_value(result) - centre if np.isfinite(centre) else 0.0
            draws[name] = options.goal.metric(*found.draws) + shift
            draws[name] = add_optimism_noise(draws[name], result, flagged, noise, rng)
        return draws

    def span(self, result: Tuning | Evaluation, draws: Array, options: Options) -> Array:
        """The interval of one rival's merit."""
        return options.span(options.goal.sign * draws)


def flags_of(
    results: Results, samples: Mapping[str, Sample], costs: Mapping[str, Any] = {}
) -> list[Array]:
    """Which rows each rival's rule flags."""
    each = ((result.rule, samples[name].source.batch.scores) for name, result in results.items())
    return [np.asarray(rule._decide([scores], costs)[0], bool) for rule, scores in each]


def add_optimism_noise(
    draws: Array,
    result: Tuning | Evaluation,
    flagged: Array,
    noise: dict[bytes, Array],
    rng: np.random.Generator,
) -> Array:
    """A tuned rule's optimism is known only on average. It varies by about its own size.

    Pairing the rows does not cancel that, except that rules which decide alike share it.
    """
    if not isinstance(result, Tuning):
        return draws
    doubt = np.nan_to_num(result.in_sample.value - expected_value(result), posinf=0, neginf=0)
    own = noise.setdefault(np.packbits(flagged).tobytes(), rng.standard_normal(len(draws)))
    return np.asarray(draws + doubt * own)


def compare_samples(
    measure: ByMetric,
    samples: Mapping[str, Sample],
    rules: Mapping[str, Rule],
    each: Mapping[str, Options],
    options: Options,
) -> Comparison:
    check_directions(samples, {name: own for name, own in each.items() if name not in rules})
    results, left_out = _alone(measure, samples, rules, each)
    values = {name: expected_value(result) for name, result in results.items()}
    merits = {
        name: options.goal.sign * values[name]
        for name, result in results.items()
        if not math.isnan(values[name]) and (isinstance(result, Tuning) or result.passed)
    }
    for name, result in results.items():
        if math.isnan(values[name]) and samples[name].incomplete:
            check_known(with_decisions(result.rule, samples[name]), "the comparison")
    if not merits:
        raise InfeasibleError(
            Message("No score has a rule that will do. {}", *left_out[:1] or [""])
        )
    # The AUC parts equal estimates, such as infinite ones.
    best = max(merits, key=lambda name: (merits[name], results[name].auc or 0.0))
    shared = {name: sample.labelled_rows() for name, sample in samples.items()}
    draws = measure.paired_draws(results, shared, options) if options.n_resamples else {}
    differences = _differences(results, shared, draws, options)
    estimate, interval, rivals = None, None, [name for name in merits if name != best]
    if draws:
        span = measure.span(results[best], draws[best], options)
        estimate, interval = _allowing_for_the_pick(best, span, merits, draws, options)
        gains = {name: options.goal.sign * (draws[best] - draws[name]) for name in rivals}
        rivals = [name for name in rivals if not options.span_holding(gains[name], 1.0)[0] > 0]
    return Comparison(
        best=best,
        rule=results[best].rule,
        estimate=estimate,
        interval=interval,
        settled=len(merits) > 1 and not rivals,
        results=Frozen(results),
        differences=differences,
        metric=options.goal.metric.name,
        confidence=options.confidence,
        warnings=_warnings(results, merits) + left_out,
        _rivals=tuple(rivals),
        _provenance=results[best]._provenance,
    )


def _alone(
    measure: ByMetric,
    samples: Mapping[str, Sample],
    rules: Mapping[str, Rule],
    each: Mapping[str, Options],
) -> tuple[Results, tuple[str, ...]]:
    """Each score's own result, and why any has none."""
    results: Results = {}
    left_out = []
    for name, sample in samples.items():
        _progress.tick(f"Measuring {name}")
        try:
            if name in rules:
                rule, rows = _named(rules[name], sample), with_checked_scale(rules[name], sample)
                results[name] = measure.evaluated(rule, with_decisions(rule, rows), each[name])
            else:
                results[name] = measure.tuned(sample, each[name])
        except InfeasibleError as error:
            left_out.append(Message("{!r} is left out. {}", name, error.args[0]))
    return results, tuple(left_out)


def _named(rule: Rule, sample: Sample) -> Rule:
    """The same decisions, under these rows' names."""
    template = sample.rule_template
    if loose_key(rule._classes[1]) == loose_key(template.negative):
        raise InputError(
            f"The rule of {template.score_column!r} flags {rule._classes[1]!r}, but the positive "
            f"class here is {template.positive!r}. All the rules must flag the same class."
        )
    return rule._renamed(template._needs, [template._outputs[0].outcomes])


def _allowing_for_the_pick(
    best: str,
    span: Array,
    merits: Mapping[str, float],
    draws: Mapping[str, Array],
    options: Options,
) -> tuple[float, Interval]:
    goal = options.goal
    usable = [name for name in merits if np.isfinite([merits[name], *draws[name]]).all()]
    optimism = 0.0
    if best in usable:
        errors = goal.sign * np.column_stack([draws[name] for name in usable])
        optimism = _winners_optimism(np.array([merits[name] for name in usable]), errors)
    estimate = float(np.clip(goal.sign * (merits[best] - optimism), *goal.metric.range))
    low, high = span
    # A winner that is truly ahead was flattered less, so its better end moves only half as far.
    ends = (goal.sign * np.array([low - optimism, high - optimism / 2])).clip(*goal.metric.range)
    return estimate, (float(np.fmin(ends.min(), estimate)), float(np.fmax(ends.max(), estimate)))


def _differences(
    results: Results, samples: Mapping[str, Sample], draws: Mapping[str, Array], options: Options
) -> tuple[Difference, ...]:
    names, values = list(results), [expected_value(result) for result in results.values()]
    studies = [samples[name] for name in names]
    aucs = [
        Auc.of(distributions(study, study.source.survey), result.rule._direction)
        for study, result in zip(studies, results.values(), strict=True)
    ]
    spread = covariance(aucs, studies)
    areas = [
        math.nan if result.auc is None else auc.value if result.auc_error else result.auc
        for auc, result in zip(aucs, results.values(), strict=True)
    ]
    found = []
    for i, j in itertools.combinations(range(len(names)), 2):
        estimate = values[i] - values[j]
        interval = (
            options.span_holding(draws[names[i]] - draws[names[j]], estimate) if draws else None
        )
        variance = spread[i, i] + spread[j, j] - 2 * spread[i, j]
        test = _delong(areas[i] - areas[j], variance, options.confidence)
        found.append(Difference(names[i], names[j], estimate, interval, *test, math.nan))
    adjusted = holm(np.array([pair.auc_p_value for pair in found])).tolist()
    return tuple(replace(pair, auc_p_adjusted=p) for pair, p in zip(found, adjusted, strict=True))


def _delong(gap: float, variance: float, confidence: float) -> tuple[float, Interval | None, float]:
    gap = 0.0 if abs(gap) < 1e-12 else gap  # equal areas, summed in another order
    if math.isnan(variance + gap):
        return gap, None, math.nan
    error = math.sqrt(max(variance, 0))
    reach = normal_quantile(confidence) * error
    p_value = math.erfc(abs(gap) / error / math.sqrt(2)) if error else float(gap == 0)
    return gap, (max(gap - reach, -1.0), min(gap + reach, 1.0)), p_value


def _warnings(results: Results, eligible: Mapping[str, float]) -> tuple[str, ...]:
    """What holds for every score is said once, and the rest under its score's name."""
    told = []
    for name, result in results.items():
        for warning in result.warnings:
            shared = len(results) > 1 and all(warning in r.warnings for r in results.values())
            told.append(warning if shared else Message("{}: {}", name, warning))
    if barred := [name for name in results if name not in eligible]:
        told.append(
            f"{listed(barred)} cannot win, for a fixed rule must meet the constraints too, and "
            "these rows must be able to measure it."
        )
    return tuple(dict.fromkeys(told))


def _paired_tables(
    flags: Sequence[Array], study: Study, count: int, rng: np.random.Generator
) -> list[tuple[CountTable, Array]]:
    """Each rule's table of passed and flagged rows, and its counts in the same replicates."""
    places = [2 * study.source.batch.positive + flagged for flagged in flags]
    entries = [(4 * at + own, None) for at, own in enumerate(places)]
    together = study.design.tabulate_together(entries, (2 * len(flags), 2))
    replicates = np.split(together.replicates(count, rng), len(flags))
    return [
        (study.design.tabulate(own, (2, 2)), r) for own, r in zip(places, replicates, strict=True)
    ]


def _winners_optimism(merits: Array, errors: Array) -> float:
    """By how much the greatest of these estimates is expected to flatter its rule.

    ``errors`` has a row of their errors for each replicate. The estimates lie further apart than
    the truths, so they are first drawn together until their spread is what noise does not explain.
    """
    errors = errors - errors.mean(axis=0)
    noise, spread = errors.var(axis=1).mean(), merits.var()
    kept = np.sqrt(max(1 - noise / spread, 0)) if spread > 0 else 0
    # A rule that hardly varies, as one that flags nothing, cannot have had another's luck.
    deviations = errors.std(axis=0)
    scales = np.minimum(ratio(MOST_ERRORS * deviations[merits.argmax()], deviations), 1)
    winners = (kept * merits + errors).argmax(axis=1)
    return max(float(np.mean(errors[np.arange(len(errors)), winners] * scales[winners])), 0.0)
