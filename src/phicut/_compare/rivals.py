"""Comparing rival scores, from checked rows to the result."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from phicut import _progress
from phicut._arrays import Array
from phicut._compare.difference import RATES, Difference
from phicut._compare.paired import PairedTests, replicated_together
from phicut._compare.reading import is_decided
from phicut._compare.result import Comparison, expected_value
from phicut._compare.verification import check_verification
from phicut._data.judging import DECISIONS, with_checked_scale, with_decisions
from phicut._data.sample import Sample
from phicut._errors import InfeasibleError, InputError, listed
from phicut._frozen import Frozen
from phicut._labels import loose_key
from phicut._messages import Message
from phicut._results.unknown import check_known
from phicut._rules.base import Rule
from phicut._rules.decisions import is_constant
from phicut._stats.auc import Auc, covariance, holm
from phicut._stats.binomial import normal_quantile
from phicut._stats.distributions import distributions
from phicut._stats.intervals import Interval, posterior_of
from phicut._stats.optimism import MOST_ERRORS, Optimism
from phicut._stats.options import Options
from phicut._stats.resampling import ratio
from phicut._threshold.assumptions import check_directions
from phicut._threshold.evaluation import evaluate_sample
from phicut._threshold.result import Evaluation, Tuning
from phicut._threshold.tuning import tune_sample
from phicut.metrics._constraints import COST_PER_ROW
from phicut.metrics._counts import as_table

Results = dict[str, Tuning | Evaluation]
Flags = dict[str, Array]


class ByMetric:
    """How rivals are measured: here, by a metric of their counts."""

    def tuned(self, sample: Sample, options: Options) -> Tuning:
        return tune_sample(sample, options)

    def evaluated(self, rule: Any, sample: Sample, options: Options) -> Evaluation:
        return evaluate_sample(rule, sample, options)

    def flags(self, results: Results, samples: Mapping[str, Sample], options: Options) -> Flags:
        """Which rows each rival's rule flags."""
        return flags_of(results, samples)

    def paired_draws(
        self, results: Results, flags: Flags, rows: Sample, options: Options
    ) -> dict[str, Array]:
        """What each rule's metric may be on the population, in the same replicates of the rows."""
        rng = options.generator()
        tables = replicated_together(flags, rows, options.n_resamples, rng)
        prevalence, draws = rows.design.prevalence_draws(options.n_resamples, rng), {}
        noise: dict[bytes, Array] = {}
        for name, result in results.items():
            optimism = (
                Optimism(as_table(result._optimism())) if isinstance(result, Tuning) else None
            )
            found = posterior_of(
                *tables[name], prevalence, rng, optimism, constant=is_constant(result.rule)
            )
            # With partial labels, a rule's own estimate also counts the rows that have none.
            centre = options.goal.value(found.expected)
            shift = expected_value(result) - centre if np.isfinite(centre) else 0.0
            draws[name] = options.goal.metric(*found.draws) + shift
            draws[name] = add_optimism_noise(draws[name], result, flags[name], noise, rng)
        return draws

    def span(self, result: Tuning | Evaluation, draws: Array, options: Options) -> Array:
        """The interval of one rival's merit."""
        return options.span(options.goal.sign * draws)


def flags_of(
    results: Results, samples: Mapping[str, Sample], costs: Mapping[str, Any] = {}
) -> Flags:
    flags = {}
    for name, result in results.items():
        scores = samples[name].source.batch.scores
        own = scores if is_decided(result.rule) else result.rule._decide([scores], costs)[0]
        flags[name] = np.asarray(own, bool)
    return flags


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
    margin: float | None,
) -> Comparison:
    check_directions(samples, {name: own for name, own in each.items() if name not in rules})
    check_verification(samples, rules)
    results, left_out = _alone(measure, samples, rules, each)
    values = {name: expected_value(result) for name, result in results.items()}
    merits = {
        name: options.goal.sign * values[name]
        for name, result in results.items()
        if not math.isnan(values[name]) and (isinstance(result, Tuning) or result.passed)
    }
    for name, result in results.items():
        if math.isnan(values[name]) and samples[name].incomplete:
            check_known(_decided(result.rule, samples[name]), "the comparison")
    if not merits:
        raise InfeasibleError(
            Message("No score has a rule that will do. {}", *left_out[:1] or [""])
        )
    leaders = [n for n in merits if math.isclose(merits[n], max(merits.values()), abs_tol=1e-14)]
    # The AUC parts equal estimates, such as infinite ones, but says nothing of a fixed rule.
    best = max(leaders, key=lambda name: math.inf if name in rules else results[name].auc or 0.0)
    shared = {name: sample.labelled_rows() for name, sample in samples.items()}
    rows, flags = shared[best], measure.flags(results, shared, options)
    draws = measure.paired_draws(results, flags, rows, options) if options.n_resamples else {}
    fixed = {name: own for name, own in results.items() if isinstance(own, Evaluation)}
    tests = PairedTests(fixed, flags, rows, options)
    differences = _differences(results, shared, draws, tests, options)
    estimate, interval = None, None
    if draws:
        span = measure.span(results[best], draws[best], options)
        estimate, interval = _allowing_for_the_pick(best, span, merits, draws, options)
    rivals = [name for name in merits if name != best]
    for pair in differences:
        if best in (pair.first, pair.second):
            lead = pair if pair.first == best else pair._reversed()
            discordant = rows.design.count_units(flags[best] != flags[lead.second])
            if lead.second in rivals and _is_shown(lead, discordant, draws, options):
                rivals.remove(lead.second)
    shown = {} if margin is None else _non_inferior_rates(tests, list(rules), margin)
    return Comparison(
        best=best,
        rule=results[best].rule,
        estimate=estimate,
        interval=interval,
        settled=len(merits) > 1 and not rivals,
        tied=tuple(name for name in leaders if name != best),
        results=Frozen(results),
        differences=differences,
        margin=margin,
        non_inferior=Frozen({name: own == RATES for name, own in shown.items()}) or None,
        non_inferior_in=Frozen(shown) or None,
        metric=options.goal.metric.name,
        confidence=options.confidence,
        warnings=_warnings(results, merits) + left_out,
        _rivals=tuple(rivals),
        _exact=tests.exact,
        _provenance=results[best]._provenance,
    )


def _is_shown(
    lead: Difference, discordant: float, draws: Mapping[str, Array], options: Options
) -> bool:
    """Whether the first is shown to be better. They part on so many rows, or groups."""
    level, sign = 1 - options.confidence, options.goal.sign
    if not math.isnan(lead.p_value):
        return lead.p_value < level
    # If chance could put all the discordant rows on one side, no interval may say otherwise.
    if lead.interval is None or 2 * 0.5**discordant >= level:
        return False
    if lead.sensitivity is not None:
        return all(sign * end > 0 for end in lead.interval)
    return options.span_holding(sign * (draws[lead.first] - draws[lead.second]), 1.0)[0] > 0


def _non_inferior_rates(
    tests: PairedTests, names: list[str], margin: float
) -> dict[str, tuple[str, ...]]:
    """The rates in which each rule is shown to be within the margin of the first."""
    if not (tests.exact or tests.options.n_resamples):
        raise InputError(Message("{margin} needs resamples for these rows. Drop {n_resamples:0}."))
    standard, *others = names
    return {
        name: tuple(rate for rate in RATES if tests.is_non_inferior(name, standard, rate, margin))
        for name in others
    }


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
                rule = _named(name, rules[name], sample)
                results[name] = measure.evaluated(rule, _decided(rule, sample), each[name])
            else:
                results[name] = measure.tuned(sample, each[name])
        except InfeasibleError as error:
            left_out.append(Message("{!r} is left out. {}", name, error.args[0]))
    return results, tuple(left_out)


def _decided(rule: Rule, sample: Sample) -> Sample:
    if not is_decided(rule):
        return with_decisions(rule, with_checked_scale(rule, sample))
    columns = {**sample.extra_columns, DECISIONS: sample.source.batch.scores.astype(np.int8)}
    return replace(sample, extra_columns=columns).given_outcomes(DECISIONS)


def _named(name: str, rule: Rule, sample: Sample) -> Rule:
    """The same decisions, under these rows' names."""
    template = sample.rule_template
    if loose_key(rule._classes[1]) == loose_key(template.negative):
        raise InputError(
            f"The rule of {name!r} flags {rule._classes[1]!r}, but the positive "
            f"class here is {template.positive!r}. All the rules must flag the same class."
        )
    own = rule._needs._replace(labels=template._needs.labels)
    return rule._renamed(
        own if is_decided(rule) else template._needs, [template._outputs[0].outcomes]
    )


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
    results: Results,
    samples: Mapping[str, Sample],
    draws: Mapping[str, Array],
    tests: PairedTests,
    options: Options,
) -> tuple[Difference, ...]:
    aucs, metric, found = _auc_differences(results, samples, options), options.goal.metric, []
    for (first, second), in_auc in aucs.items():
        estimate = expected_value(results[first]) - expected_value(results[second])
        pair = Difference(first, second, estimate, None, *in_auc)
        are_fixed = {first, second} <= tests.results.keys()
        if are_fixed:
            rates: Any = {rate: tests.in_rate(first, second, rate) for rate in RATES}
            pair = replace(pair, **rates)
        if are_fixed and metric.name != COST_PER_ROW.name:
            interval, p_value = tests.in_metric(first, second, metric, estimate)
            pair = replace(pair, interval=interval, p_value=p_value)
        elif draws:
            gains = draws[first] - draws[second]
            pair = replace(pair, interval=options.span_holding(gains, estimate))
        found.append(pair)
    return tuple(found)


def _auc_differences(
    results: Results, samples: Mapping[str, Sample], options: Options
) -> dict[tuple[str, str], tuple[float, Interval | None, float, float]]:
    """For each pair: the difference, its interval, and its raw and adjusted p-values."""
    names, studies = list(results), [samples[name] for name in results]
    aucs = [
        Auc.of(distributions(study, study.source.survey), result.rule._direction or "higher")
        for study, result in zip(studies, results.values(), strict=True)
    ]
    spread = covariance(aucs, studies)
    areas = [
        math.nan if result.auc is None else auc.value if result.auc_error else result.auc
        for auc, result in zip(aucs, results.values(), strict=True)
    ]
    columns = [study.rule_template.score_column for study in studies]
    found = {}
    for i, j in itertools.combinations(range(len(names)), 2):
        gap = math.nan if columns[i] == columns[j] else areas[i] - areas[j]
        variance = spread[i, i] + spread[j, j] - 2 * spread[i, j]
        found[names[i], names[j]] = _delong(gap, variance, options.confidence)
    adjusted = np.array([p_value for *_, p_value in found.values()])
    adjusted[~np.isnan(adjusted)] = holm(adjusted[~np.isnan(adjusted)])
    return {
        pair: (*own, p) for (pair, own), p in zip(found.items(), adjusted.tolist(), strict=True)
    }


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
