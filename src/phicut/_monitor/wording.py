"""What `monitor` found, in words and tables."""

import math
from collections.abc import Sequence

from phicut._errors import counted
from phicut._monitor.evidence import COUNTED
from phicut._monitor.findings import Findings, Period
from phicut._monitor.headline import advice, headline, titled
from phicut._report import phrases
from phicut._report.phrases import figure, with_span
from phicut._report.summary import Block, Omission, TextTable
from phicut._rules.base import FEWEST_SHOWN

_MOST_SHOWN = 24  # periods or labels, on a terminal
_SAME_CLASSES = "each class's scores fall as they did on the reference"
_SAME_RISKS = "each score still carries the risk that it had on the reference"
_ASSUMED = {
    "prevalence": f"They assume that {_SAME_CLASSES}.",
    "drift": f"They assume that {_SAME_RISKS}. Only labels can show that, and if it is "
    "false they may be far off.",
}
_USUALLY_ASSUMED = (
    f"They assume that {_SAME_RISKS}, and their intervals allow for a change of "
    "prevalence too small to be seen."
)
ASSUMPTIONS = [
    "The reference is a random sample from when the rule worked, scored by the same model, "
    "and played no part in training it.",
    f"Where the status is prevalence, {_SAME_CLASSES}. Elsewhere, {_SAME_RISKS}.",
    "Rows, or their groups, are independent.",
    "Unless its chance is given, whether a new row has a label depends only on its period, its "
    "segment, its decision and its score or, for a cost rule, its expected gain.",
]
_BY_THE_LABELS = (
    "Labelled rows were weighted to stand for all the rows of their period and decision, within "
    "strata of the score or the expected gain."
)
_LIMITATION = (
    "No check without labels can see a change in which rows are truly positive, if the scores "
    "fall as before. Label a random sample from time to time."
)


def figure_by_labels(result: Findings) -> str:
    """The one to show for each period: the metric if labels give it in some, or else precision."""
    parts = result, *result.periods, *(result.labels or {}).values()
    for name in (result.metric, "precision"):
        if any(not math.isnan((part.observed_metrics or {}).get(name, math.nan)) for part in parts):
            return name
    return result.metric


def summary(result: Findings) -> list[Block]:
    return [
        *headline(result),
        *advice(result),
        f"The present rule: {result.rule}",
        *_aim(result),
        _figures(result),
        *_decisions(result),
        _sources(result),
        *_constraints(result),
        *_breakdown(result, "period", [(period._name, period) for period in result.periods]),
        *_breakdown(result, "label", list((result.labels or {}).items())),
        *_remarks(result),
        *([] if result.n_labelled else [_LIMITATION]),
    ]


def _aim(result: Findings) -> list[Block]:
    aim, tuned_for = result._aim, result._aim.tuned_for
    if tuned_for is None:
        return []
    metric = result.metric if aim.has_metric else tuned_for.metric
    told = "Its aim is the least cost" if aim.is_cost else f"Its aim is the best {titled(metric)}"
    told += f", with {' and '.join(result.constraints)}." if result.constraints else "."
    if tuned_for.guarantee:
        told += (
            f" That was guaranteed with {phrases.percent(tuned_for.confidence)} confidence, for "
            "rows like those that tuned it."
        )
    if aim.unchecked:
        told += f" Only evaluate can check {' and '.join(aim.unchecked)}."
    return [told]


def _figures(result: Findings) -> TextTable:
    seen, spans = result.observed_metrics or {}, result.observed_intervals or {}
    names = dict.fromkeys([*COUNTED, "prevalence", *result.estimates, *seen])
    rows = [["", "expected", "from the scores", "by the labels"]]
    for name in names:
        if name not in result.estimates and name not in seen:
            continue
        estimate = with_span(result.estimates.get(name), result.intervals.get(name))
        observed = "" if name in COUNTED else with_span(seen.get(name), spans.get(name))
        rows.append([titled(name), figure(result.expected.get(name)), estimate, observed])
    return TextTable([row if seen else row[:-1] for row in rows])


def _sources(result: Findings) -> str:
    told = f"These are for {counted(result.n_rows, 'new row')}"
    told += f", of which {result.n_labelled:,} have labels." if result.n_labelled else "."
    told += f" The ranges are {phrases.interval_heading(result.confidence)}s."
    if result.n_labelled and any(p.n_rows and not p.n_labelled for p in result.periods):
        told += " The figures by the labels are for the periods that have some."
    if reason := result._unmeasured.get(result.metric):
        told += f" The labels do not give {titled(result.metric)} on all of them, since {reason}."
    if all(math.isnan(v) for name, v in result.estimates.items() if name not in COUNTED):
        return (
            f"{told} The rule kept no labels of the rows that tuned it, so the scores give no "
            "estimates without a labelled reference."
        )
    told += " From the scores, only the share of each decision is counted, and the rest are "
    told += f"estimates. {_ASSUMED.get(result._whole_status or '', _USUALLY_ASSUMED)}"
    if "prevalence" in result.estimates and math.isnan(result.prevalence):
        told += (
            " The score is too weak to tell a change of prevalence from a slight slide of the "
            "scores, so it gives no prevalence."
        )
    return told


def _decisions(result: Findings) -> list[Block]:
    """With several classes, these take the place of the flag rate and the prevalence."""
    if "flag_rate" in result.estimates:
        return []
    rows = [["class", "predicted on the reference", "predicted now", "estimated share now"]]
    for label, share in result.decisions.items():
        shares = result.expected_decisions[label], share, result.prevalences[label]
        rows.append([str(label), *map(figure, shares)])
    return [TextTable(rows)]


def _constraints(result: Findings) -> list[Block]:
    if result.labels or result.periods:
        return []
    return [
        f"The chance that {text} holds is {phrases.chance(chance)}."
        for text, chance in result.chances.items()
        if not math.isnan(chance)
    ]


def _aim_cell(part: Period) -> str:
    if part.aim_met is None:
        return "unknown"
    return ("met" if part.aim_met else "NOT MET") + (" (labels)" if part.by_labels else "")


def _breakdown(result: Findings, kind: str, parts: Sequence[tuple[str, Period]]) -> list[Block]:
    if not parts:
        return []
    shares = [name for name in (*COUNTED, "prevalence") if name in result.estimates]
    limits, labelled = list(result.chances) if not result.labels else [], figure_by_labels(result)
    columns: dict[str, list[str]] = {
        kind: [name for name, _ in parts],
        "rows": [f"{part.n_rows:,}" for _, part in parts],
        "aim": [_aim_cell(part) for _, part in parts],
        "status": [p.status or ("too few" if p.n_rows else "empty") for _, p in parts],
        **{titled(name): [figure(p.estimates[name]) for _, p in parts] for name in shares},
        f"estimated {titled(result.metric)}": [with_span(p.estimate, p.interval) for _, p in parts],
    }
    if result.n_labelled:
        seen = ((p.observed_metrics or {}, p.observed_intervals or {}) for _, p in parts)
        cells = [with_span(values.get(labelled), spans.get(labelled)) for values, spans in seen]
        columns[f"{titled(labelled)} by the labels"] = cells
    for text in limits:
        chances = (part.chances[text] for _, part in parts)
        columns[text] = ["n/a" if math.isnan(chance) else f"{chance:.0%}" for chance in chances]
    filled = (
        [head, *cells]
        for head, cells in columns.items()
        if {*cells} - {"n/a", "unknown"} or head == kind
    )
    rows = [list(row) for row in zip(*filled, strict=True)]
    # A period's labels are withheld where they are so few that a figure would tell each one.
    few = (0 < part.n_labelled < FEWEST_SHOWN for _, part in parts)
    on_the_page = phrases.withheld(rows, few, 2)
    blocks: list[Block] = [TextTable([rows[0], *rows[1:][-_MOST_SHOWN:]], whole=on_the_page)]
    if len(parts) > _MOST_SHOWN:
        blocks.append(Omission(f"The report has {len(parts) - _MOST_SHOWN:,} more before these."))
    legend = []
    if "aim" in rows[0]:
        legend.append(
            "The aim is met unless the rows clearly show otherwise. Where labels are not named, "
            "that rests on the scores."
        )
    if any(text in rows[0] for text in limits):
        legend.append("Under each constraint is the chance that it holds.")
    return [*blocks, " ".join(legend)] if legend else blocks


def _remarks(result: Findings) -> list[Block]:
    remarks = []
    if "undecided" in result.estimates:
        remarks.append(
            "The flag rate is the share that is ruled in. Each rate is that of the cut which it "
            "speaks of, and any other metric is after review."
        )
    if result.labels is not None:
        remarks.append("The figures are means over the labels.")
    if result.rule._needs.costs:
        remarks.append(
            "Only labels give the cost, since a row's costs may bear on its risk. The saving is "
            "against flagging nothing, and needs labels only on the flagged rows."
        )
    if "by" in result.rule._needs.categories:
        remarks.append("A change in the mix of segments counts as a change too.")
    return [" ".join(remarks)] if remarks else []


def methods(result: Findings) -> list[str]:
    level = phrases.percent(1 - result.confidence)
    return [
        f"The scores of {counted(result.n_rows, 'new row')} were binned, and compared by "
        "likelihood ratio tests with those of a labelled reference, and with the best mixture of "
        f"its classes. An alarm needed significance at {level}, shared among any periods and "
        "labels by Bonferroni's rule, and a change in the odds of some decision or mistake by a "
        f"factor of more than {1 + result.tolerance:g}.",
        "The counts were estimated from each bin's risk on the reference, adjusted by Bayes' rule "
        "where the prevalence had changed. Intervals are from "
        f"{result._n_resamples:,} Bayesian bootstrap replicates of both samples.",
        *([_BY_THE_LABELS] if result.n_labelled else []),
        "The aim was tested in each period and in the latest runs of periods, by the labels where "
        f"those could measure it, with a level of {level} shared among the tests.",
    ]
