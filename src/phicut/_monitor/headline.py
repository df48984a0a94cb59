"""What the reader must not miss: whether the aim is met, what has changed, and what to do."""

from collections.abc import Callable

from phicut._errors import counted, listed
from phicut._messages import Advice, Message
from phicut._monitor.evidence import COUNTED, REVIEWED, SAVING
from phicut._monitor.findings import WORSE, Findings, Period, Verdict
from phicut._report import phrases
from phicut._report.phrases import figure, with_span
from phicut._report.summary import Block, Lead
from phicut._rules.monitoring import monitored_outputs
from phicut.metrics._catalog import title_of

_MOST_VERDICTS = 5  # in the headline, since several labels may have hundreds
_TITLES = {
    "prevalence": "Prevalence",
    "undecided": "Undecided",
    "cost": "Cost per row",
    SAVING: "Saving per row",
    REVIEWED: "The reviewed rows' PPV",
}
_STATUS = {
    "stable": "Stable: nothing that matters has changed in the scores",
    "prevalence": "The prevalence has changed: the scores are a new mixture of the same classes",
    "drift": "Drift: the scores have changed, and a new prevalence is not shown to explain it",
    None: "There are too few new rows to say whether the scores have changed",
}


def titled(name: str) -> str:
    return _TITLES.get(name) or title_of(name)


def headline(result: Findings) -> list[Block]:
    failed = [each for each in result._verdicts if each.got is not None]
    shown = {each.label for each in failed if each.by_labels and each.figure != REVIEWED}
    failing = [_failure(v) for v in failed if v.figure != REVIEWED or v.label not in shown]
    mended = [_recovery(each) for each in result._verdicts if each.broken and each.got is None]
    return [
        *_unusable(result),
        *_standing(result, failing[:_MOST_VERDICTS]),
        *map(Lead, mended[:_MOST_VERDICTS]),
        _status(result),
    ]


def _unusable(result: Findings) -> list[Block]:
    blocks: list[Block] = []
    if rows := _quarter_of_rows(result, lambda period: period._unscored):
        cause = "have no score, or lack another value that is needed"
        blocks.append(
            Lead(f"{rows} {cause}. Mend that first: what follows is only about the others.")
        )
    if rows := _quarter_of_rows(result, lambda period: period._off_scale):
        remedy = "Check the model and the scale first: nothing is known of such scores' risks."
        blocks.append(Lead(f"{rows} have scores outside the reference's range. {remedy}"))
    if result._only_flagged:
        blocks.append(
            Lead(
                "The rule flags every one of these rows. If they are only a queue, give all the "
                "rows that were scored. Otherwise check the model and the scale."
            )
        )
    return blocks


def _quarter_of_rows(result: Findings, is_affected: Callable[[Period], bool]) -> str | None:
    """Each label is judged by its own rows, as it is for ``passed``."""
    outputs = list(result.labels.values()) if result.labels else [result]
    by_period = zip(*(output.periods for output in outputs), strict=True)
    if names := [periods[0]._name for periods in by_period if any(map(is_affected, periods))]:
        return f"Over a quarter of the rows in {listed(names)}"
    return "Over a quarter of the rows" if any(map(is_affected, outputs)) else None


def _standing(result: Findings, failures: list[str]) -> list[Block]:
    if result.aim_met is False:
        opening = "The labels show that the aim is not met."
        if not result.by_labels:
            is_counted = any(v.got and v.figure in COUNTED for v in result._verdicts)
            opening = "The aim is not met." if is_counted else "The aim is probably not met."
        if all(each.until for each in result._verdicts if each.got):
            failures = [*failures, "Later rows do not yet show it mended."]
        return [Lead(" ".join([opening, *failures]))]
    if not result._aim.is_known:
        return []
    if unchecked := " and ".join(result._aim.unchecked):
        told = f"{unchecked} was not checked in full: that needs evaluate, on labelled rows."
        return [Lead(f"Part of the aim is unknown. {told} Nothing shows the rest to be missed.")]
    if result.aim_met is None:
        if met := [each._name for each in result.periods if each.aim_met and each.by_labels]:
            return [Lead(f"The aim was met in {met[-1]}, by the labels. Later rows need more.")]
        return [Lead("Nothing shows the aim to be missed, but not all of it can be judged yet.")]
    source = "by the labels" if result.by_labels else "as far as the scores can show"
    return [Lead(f"The aim is still met, {source}.")]


def _failure(verdict: Verdict) -> str:
    assert verdict.got is not None
    value, low, high = verdict.got
    whose = "" if verdict.label is None else f" for {verdict.label}"
    when = "" if verdict.since is None else f" from {verdict.since} on"
    if verdict.until is not None:
        alone = verdict.since == verdict.until
        when = f" in {verdict.until}" if alone else f" from {verdict.since} to {verdict.until}"
    # Its value is scaled for the test, so it is not shown. The table has the real one.
    if verdict.figure == REVIEWED:
        return f"Of the flagged rows that were reviewed{when}, far too few are positive{whose}."
    is_known = verdict.by_labels or verdict.figure in COUNTED
    got = f"{'is' if is_known else 'is estimated at'} {with_span(value, (low, high))}"
    told = f"{titled(verdict.figure)}{whose}{when} {got}"
    if verdict.is_constraint:
        return f"{told}, which breaks {verdict.text}."
    return f"{told}, where {figure(verdict.expected)} was expected."


def _recovery(verdict: Verdict) -> str:
    whose = "" if verdict.label is None else f" for {verdict.label}"
    when = f"once, in {verdict.broken[0]}"
    if len(verdict.broken) > 1:
        when = f"in {counted(len(verdict.broken), 'period')}, last in {verdict.broken[-1]}"
    if verdict.is_constraint:
        return f"{verdict.text}{whose} broke {when}, and has held since."
    return f"{titled(verdict.figure)}{whose} was worse than expected {when}, and has recovered."


def _status(result: Findings) -> Block:
    status = result._of_scores
    if result.status == WORSE and status in ("stable", None):
        return "The scores alone give no sign of it."
    told = _STATUS[status]
    if status not in ("stable", None):
        if labels := [n for n, each in (result.labels or {}).items() if each._of_scores == status]:
            told += f", for {listed(labels)}"
        if periods := [period._name for period in result.periods if period._of_scores == status]:
            told += f", in {len(periods):,} of {counted(len(result.periods), 'period')}"
            told += f" (the last is {periods[-1]})" if len(periods) > 1 else f" ({periods[0]})"
    return f"{told}." if result._aim.is_known or result.failing else Lead(f"{told}.")


def advice(result: Findings) -> list[Block]:
    if result.suggested is not None:
        told = Lead("Replace the rule with the suggested one."), _suggestion(result)
        return [*told, *phrases.rule_table(result.suggested)]
    lead = "Keep the rule." if result.status else "Check again when there are more rows."
    if result.advice == "label":
        lead = _labelling(result)
    changed = result.advice == "label" or result.status not in ("stable", None)
    why = _why_no_suggestion(result) if changed else None
    return [Lead(lead), why] if why else [Lead(lead)]


def _labelling(result: Findings) -> str:
    count = result.rows_to_label
    if count is not None and result.n_labelled >= count and not result._unmeasured:
        return "Tune again on recent labelled rows, and fit the model again if no cut will do."
    purpose = "and tune again" if result.failing or not result.passed else "to be sure"
    told = f"Label fresh rows, flagged or not, {purpose}"
    if count is None:
        return f"{told}."
    return f"{told}: about {count:,}, drawn at random, would hold 100 of the rarest class."


def _why_no_suggestion(result: Findings) -> str | None:
    aim = result._aim
    if monitored_outputs(result.rule)[0].with_cut is None:
        return "No new rule is suggested for a rule of this kind."
    if aim.tuned_for is None:
        return Message(
            "This rule does not say what it was tuned for, so no other cut is suggested. To get "
            "one, give its aim with {metric} and {constraints}."
        )
    if aim.lacks_function:
        template = (
            "This rule was tuned for your own function {!r}, of which it keeps only the name.{}"
        )
        remedy = Advice(" For another cut, pass it as metric= in Python.")
        return Message(template, aim.tuned_for.metric, remedy)
    if not aim.allows_suggestions:
        return "No new rule is suggested, since this aim needs all the cuts to be tuned together."
    return "No other cut is shown to mend it." if result.failing else None


def _suggestion(result: Findings) -> str:
    rows = "the new rows" + (f" from {result.suggested_since} on" if result.suggested_since else "")
    effects = []
    if result.suggested_flag_rate is not None:
        effects.append(f"flag {result.suggested_flag_rate:.2%}")
    if result.constraints:
        effects.append(f"keep {' and '.join(result.constraints)}")
    if result.gain is not None:
        gain, span, verb = result.gain, result.gain_interval, "gain"
        if gain < 0:
            gain, span, verb = -gain, span and (-span[1], -span[0]), "lose"
        source = "by the labels" if result._suggested_by_labels else "by an estimate"
        change = f"{verb} {with_span(gain, span)} in {titled(result.metric)}"
        if result._aim.is_cost:
            change = f"cost {with_span(gain, span)} {'more' if result.gain < 0 else 'less'} per row"
        effects.append(f"{change}, {source}")
    told = f"The suggested rule: {result.suggested}"
    if effects:
        last = effects.pop()
        told += f" On {rows}, it would {', '.join(effects)}{', and ' if effects else ''}{last}."
    if len(result._mended) < len(result.failing):
        told += " At this prevalence it will not get what was first expected."
    if result.rule.tuned_for is not None and result.rule.tuned_for.guarantee:
        told += " It has no guarantee. For one, tune again on fresh labelled rows."
    return told
