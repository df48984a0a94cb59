"""What a comparison says of its pairs."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from phicut._compare.difference import RATES, Difference
from phicut._report import phrases
from phicut._report.summary import Block, TextTable
from phicut._stats.paired import MOST_ENUMERATED


def called(name: str) -> str:
    """In a sentence, where a name such as ``a>1 or b>2`` would read as two."""
    return f'"{name}"' if {"and", "or"} & set(name.lower().split()) else name


def non_inferiority(comparison: Any) -> Iterator[str]:
    standard, margin = comparison._standard, comparison.margin
    within = f"non-inferior to {called(standard)}, within {margin:g},"
    for name, shown in comparison.non_inferior_in.items():
        if not (lacking := [rate for rate in RATES if rate not in shown]):
            yield (
                f"{called(name)} is {within} in both sensitivity and specificity. The reverse was "
                f"not tested: {called(standard)} was given first, and so is the standard."
            )
            continue
        told = f"{called(name)} is not shown to be {within} in {' or '.join(lacking)}."
        for rate in lacking:
            low, high = (
                getattr(comparison.difference(name, standard), rate).interval or (math.nan,) * 2
            )
            if low > -margin:
                told += f" The interval in {rate} just clears the margin, but the exact test fails."
            elif high < -margin:
                told += f" Its {rate} is shown to be worse by more than that."
        yield told + "".join(f" It is non-inferior in {rate}." for rate in shown)


def with_auc_test(differences: Sequence[Difference]) -> bool:
    """Beside two fixed rules, a test of their scores would be read as one of the rules."""
    return any(pair.sensitivity is None and not math.isnan(pair.auc) for pair in differences)


def pairs(comparison: Any, shown: Sequence[Difference], title: str) -> Iterator[Block]:
    if tuned := [pair for pair in shown if pair.sensitivity is None]:
        yield from _of_scores(comparison, tuned, title)
    for pair in shown:
        if pair.sensitivity is not None:
            yield from _of_fixed_rules(comparison, pair, title)


def _of_scores(comparison: Any, shown: Sequence[Difference], title: str) -> list[Block]:
    rows = [["", title, "AUC", "p", "adjusted"]]
    for pair in shown:
        spans = (pair.estimate, pair.interval), (pair.auc, pair.auc_interval)
        cells = [phrases.with_span(*each) for each in spans]
        cells += map(_p_value, (pair.auc_p_value, pair.auc_p_adjusted))
        rows.append([_less(pair), *cells])
    if not with_auc_test(shown):
        return ["Paired differences:", TextTable([row[:2] for row in rows])]
    several = len(comparison.differences) > 1
    whose = "" if comparison._provenance.estimated else "DeLong's, "
    told = f"Paired differences. The p-value is {whose}for the AUCs"
    told += ", and is adjusted by Holm's method:" if several else ":"
    return [told, TextTable(rows if several else [row[:-1] for row in rows])]


def _of_fixed_rules(comparison: Any, pair: Difference, title: str) -> list[Block]:
    rows = [["", "difference", "discordant", "p"]]
    for name in RATES:
        rate = getattr(pair, name)
        counts = f"{rate.only_first:,} : {rate.only_second:,}"
        difference = phrases.with_span(rate.estimate, rate.interval)
        rows.append([name.capitalize(), difference, counts, _p_value(rate.p_value)])
    if comparison.metric not in ("recall", "specificity"):
        p_value = "" if math.isnan(pair.p_value) else _p_value(pair.p_value)
        rows.append([title, phrases.with_span(pair.estimate, pair.interval), "", p_value])
    kind = "labelled rows" if comparison._provenance.estimated else "rows"
    told = (
        f"{_less(pair)}. The discordant {kind} are those that only the first "
        "gets right, and only the second"
    )
    if comparison._exact:
        return [f"{told}. The p-values are from McNemar's exact test:", TextTable(rows)]
    return [f"{told}:", TextTable([row[:-1] for row in rows])]


def paired_methods(comparison: Any) -> Iterator[str]:
    if not (fixed := [pair for pair in comparison.differences if pair.sensitivity is not None]):
        return
    resampled = "paired resamples, which allow for one more discordant row or group than was seen"
    if comparison._exact:
        yield (
            "Fixed rules were compared in sensitivity and in specificity by McNemar's exact test, "
            "with Tango's score interval for each difference and no adjustment for multiplicity."
        )
        if not math.isnan(fixed[0].p_value):
            yield "The difference in the chosen metric was tested in the same way."
        elif comparison.estimate is not None and not comparison._is_by_costs:
            yield f"The interval of their difference in the chosen metric is from {resampled}."
    elif comparison.estimate is not None:
        yield f"The intervals of fixed rules' differences in a metric are from {resampled}."
    if comparison.margin is not None:
        level = phrases.percent((1 - comparison.confidence) / 2)
        yield (
            f"Non-inferiority to {comparison._standard} required the lower ends of the differences "
            f"in both rates to exceed -{comparison.margin:g}, which is a one-sided test at {level}."
        )
        if comparison._exact:
            yield (
                f"With up to {MOST_ENUMERATED} rows in a class, the exact p-value of Tango's "
                "statistic, at the restricted estimates, had to meet that level too."
            )


def _less(pair: Difference) -> str:
    return f"{called(pair.first)} less {called(pair.second)}"


def _p_value(p: float) -> str:
    return "n/a" if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"
