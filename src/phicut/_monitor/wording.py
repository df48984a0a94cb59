"""What `monitor` found, in words and tables."""

import math
from collections.abc import Sequence

from phicut._errors import counted, listed
from phicut._monitor.findings import Findings, Period
from phicut._report import phrases
from phicut._report.phrases import figure, with_span
from phicut._report.summary import Block, Lead, Omission, TextTable
from phicut._rules.base import FEWEST_SHOWN
from phicut._rules.monitoring import monitored_outputs
from phicut.metrics._catalog import title_of

_MOST_SHOWN = 24  # periods or labels, on a terminal
_STATUS = {
    "stable": "Stable: nothing that matters has changed in the scores",
    "prevalence": "The prevalence has changed: the scores are a new mixture of the same classes",
    "drift": "Drift: the scores have changed, and no mixture of the reference's classes fits them",
    None: "There are too few new rows to say whether anything has changed",
}
_SAME_CLASSES = "each class's scores fall as they did on the reference"
_SAME_RISKS = "each score still carries the risk that it had on the reference"
_ASSUMED = {
    "prevalence": f"The estimates assume that {_SAME_CLASSES}.",
    "drift": f"The estimates assume that {_SAME_RISKS}. Only labels can show that, and if it is "
    "false they may be far off.",
}
_USUALLY_ASSUMED = (
    f"The estimates assume that {_SAME_RISKS}, and their intervals allow for a change of "
    "prevalence too small to be seen."
)
_UNCONSTRAINED = (
    "It heeds no constraint. A saved rule does not hold what it was tuned for, so if that was a "
    "budget or another metric, ask for the same here."
)
ASSUMPTIONS = [
    "The reference is a random sample from when the rule worked, scored by the same model, "
    "and played no part in training it.",
    f"Where the status is prevalence, {_SAME_CLASSES}. Elsewhere, {_SAME_RISKS}.",
    "Rows, or their groups, are independent, and any labels of new rows are a random sample.",
]
_LIMITATION = (
    "No check without labels can see a change in which rows are truly positive, if the scores "
    "fall as before. Label a random sample from time to time."
)


def titled(name: str) -> str:
    return name.capitalize() if name in ("prevalence", "undecided") else title_of(name)


def summary(result: Findings) -> list[Block]:
    return [
        *_unscored(result),
        Lead(_status(result)),
        *([Lead(f"The rule probably breaks {listed(result.failing)}.")] if result.failing else []),
        *_advice(result),
        f"The rule: {result.rule}",
        _figures(result),
        *_decisions(result),
        f"These are for {counted(result.n_rows, 'new row')}"
        + (f", of which {result.n_labelled:,} have labels. " if result.n_labelled else ". ")
        + _ASSUMED.get(result._whole_status or "", _USUALLY_ASSUMED),
        *_constraints(result),
        *_breakdown(result, "period", [(period._name, period) for period in result.periods]),
        *_breakdown(result, "label", list((result.labels or {}).items())),
        *_remarks(result),
        _LIMITATION,
    ]


def _unscored(result: Findings) -> list[Block]:
    periods = [period._name for period in result.periods if period._unscored]
    if not (periods or result._unscored):
        return []
    where = f" in {listed(periods)}" if periods else ""
    told = f"Over a quarter of the rows{where} have no score, or lack another value that is needed."
    return [Lead(f"{told} Mend that first: what follows is only about the others.")]


def _status(result: Findings) -> str:
    told = _STATUS[result.status]
    if result.status in ("stable", None):
        return f"{told}."
    if labels := [n for n, each in (result.labels or {}).items() if each.status == result.status]:
        told += f", for {listed(labels)}"
    if periods := [period._name for period in result.periods if period.status == result.status]:
        told += f", in {len(periods):,} of {counted(len(result.periods), 'period')}"
        told += f" (the last is {periods[-1]})" if len(periods) > 1 else f" ({periods[0]})"
    return f"{told}."


def _advice(result: Findings) -> list[Block]:
    if result.advice == "label":
        lead = (
            f"Label fresh rows, and tune again: about {result.rows_to_label:,}, drawn at random, "
            "would hold 100 of the rarest class."
        )
        opening = "Until then, this is the best rule if the estimates hold:"
        if result.n_labelled >= (result.rows_to_label or 0):
            lead = f"Tune again on recent labelled rows. About {result.rows_to_label:,} will do."
    elif result.advice == "replace":
        lead, opening = "Replace the rule with the suggested one.", "Suggested:"
    else:
        lead = "Keep the rule." if result.status else "Check again when there are more rows."
        opening = "This rule would not clearly do better:"
    if result.suggested is None or result.gain is None:
        return [Lead(lead)]
    rows = "the new rows" + (f" from {result.suggested_since} on" if result.suggested_since else "")
    gain = f"{'gain' if result.gain >= 0 else 'lose'} {with_span(*_unsigned(result))}"
    told = f"{opening} {result.suggested} On {rows}, it would {gain} in {title_of(result.metric)}"
    if result.suggested_flag_rate is not None:
        told += f" and flag {result.suggested_flag_rate:.2%}"
    told += ", within the constraints." if result.constraints else f". {_UNCONSTRAINED}"
    return [Lead(lead), told, *phrases.rule_table(result.suggested)]


def _unsigned(result: Findings) -> tuple[float, tuple[float, float] | None]:
    """The gain and its interval or, where it is negative, the loss and its interval."""
    gain, span = result.gain or 0.0, result.gain_interval
    return (gain, span) if gain >= 0 else (-gain, span and (-span[1], -span[0]))


def _figures(result: Findings) -> TextTable:
    names = dict.fromkeys(["flag_rate", "undecided", "prevalence", *result.estimates])
    seen = result.observed_metrics
    rows = [["", "reference", "now", phrases.interval_heading(result.confidence), "by the labels"]]
    for name in filter(result.estimates.__contains__, names):
        values = figure(result.expected.get(name)), figure(result.estimates[name])
        cells = *values, phrases.span(result.intervals[name]), figure((seen or {}).get(name))
        rows.append([titled(name), *cells])
    return TextTable([row if seen else row[:-1] for row in rows])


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
    told: list[Block] = []
    for text, chance in result.chances.items():
        if math.isnan(chance) or (result.labels and text not in result.failing):
            continue
        sentence = f"The chance that {text} holds is {phrases.chance(chance)}."
        judged = [period for period in result.periods if not math.isnan(period.chances[text])]
        if text in result.failing and chance >= 0.5 and judged:
            worst = min(judged, key=lambda period: period.chances[text])
            sentence += f" But it fails in {worst._name}."
        told.append(sentence)
    return told


def _breakdown(result: Findings, kind: str, parts: Sequence[tuple[str, Period]]) -> list[Block]:
    if not parts:
        return []
    shares = [name for name in ("flag_rate", "undecided", "prevalence") if name in result.estimates]
    limits = list(result.chances) if not result.labels else []
    head = [kind, "rows", "status", *map(titled, shares), title_of(result.metric)]
    rows = [[*head, "by the labels", *limits] if result.n_labelled else [*head, *limits]]
    for name, part in parts:
        row = [name, f"{part.n_rows:,}", part.status or ("too few" if part.n_rows else "empty")]
        row += [figure(part.estimates[share]) for share in shares]
        row += [with_span(part.estimate, part.interval)]
        if result.n_labelled:
            row += [figure(part.observed)]
        chances = (part.chances[text] for text in limits)
        rows.append([*row, *("n/a" if math.isnan(c) else f"{c:.0%}" for c in chances)])
    # A period's labels are withheld where they are so few that a figure would tell each one.
    on_the_page = rows
    if result.n_labelled:
        few = (0 < part.n_labelled < FEWEST_SHOWN for _, part in parts)
        on_the_page = phrases.withheld(rows, few, len(head))
    blocks: list[Block] = [TextTable([rows[0], *rows[1:][-_MOST_SHOWN:]], whole=on_the_page)]
    if len(parts) > _MOST_SHOWN:
        blocks.append(Omission(f"The report has {len(parts) - _MOST_SHOWN:,} more before these."))
    if limits:
        blocks.append("Under each constraint is the chance that it holds.")
    return blocks


def _remarks(result: Findings) -> list[Block]:
    rule, outputs = result.rule, monitored_outputs(result.rule)
    remarks = {
        "The flag rate is the share that is ruled in. Each rate is that of the cut which it speaks "
        "of, and any other metric is after review.": "undecided" in result.estimates,
        "The figures are means over the labels.": result.labels is not None,
        "The cost is not estimated, since a row's costs may bear on its risk. Once the rows have "
        "labels, evaluate gives it.": bool(rule._needs.costs),
        "A change in the mix of segments counts as a change too.": "by" in rule._needs.categories,
        "No new rule is suggested for a rule of this kind. Tune one on labelled rows.": (
            result.status != "stable" and outputs[0].with_cut is None
        ),
    }
    told = " ".join(remark for remark, applies in remarks.items() if applies)
    return [told] if told else []


def methods(result: Findings) -> list[str]:
    level = phrases.percent(1 - result.confidence)
    return [
        f"The scores of {counted(result.n_rows, 'new row')} were binned, and compared by "
        "likelihood ratio tests with those of a labelled reference, and with the best mixture of "
        f"its classes. An alarm needed significance at {level}, shared among any periods and "
        "labels by Bonferroni's rule, and a change in the odds of some decision or tail by a "
        f"factor of more than {1 + result.tolerance:g}.",
        "The counts were estimated from each bin's risk on the reference, adjusted by Bayes' rule "
        "where the prevalence had changed. Intervals are from "
        f"{result._n_resamples:,} Bayesian bootstrap replicates of both samples.",
    ]
