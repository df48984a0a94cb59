"""What a result says of rows whose labels are partial or censored."""

from phicut._errors import counted
from phicut._labels import Label
from phicut._report import phrases
from phicut._stats.design import LabelCounts


def summary(counts: LabelCounts, positive: Label) -> str:
    if not counts.estimated:
        return _on_the_labels(counts, positive)
    estimates = "The counts and figures are estimates for all the rows."
    return f"{_on_the_labels(counts, positive)} {estimates} They assume that {_assumed(counts)}."


def assumptions(counts: LabelCounts) -> list[str]:
    if counts.kind == "censored" and not counts.estimated:
        return []
    told = _assumed(counts)
    return [f"{told[0].upper()}{told[1:]}."]


def methods(counts: LabelCounts, positive: Label) -> list[str]:
    opening = _on_the_labels(counts, positive, "those rows")
    if not counts.estimated:
        return [opening]
    strata = "within strata of the score" + (" and within segments" if counts.by_segment else "")
    how = {
        "partial": f"Labelled rows were weighted to stand for all the rows {strata}, as in Begg "
        "and Greenes (1983)",
        "chance": "Labelled rows were weighted by the inverse of their chance of a label (Horvitz "
        f"and Thompson, 1952), and scaled to all the rows {strata}",
        "censored": "The risk by the horizon was estimated by the method of Kaplan and Meier "
        f"(1958), {strata}",
    }
    assumed = f"This assumes that {_assumed(counts)}."
    if counts.rounds > 1:
        how["chance"] += (
            f". The rows were drawn in {counts.rounds} rounds, each guided by the labels before it"
        )
    return [opening, f"{how[counts.kind]}.", assumed]


def warnings_of(counts: LabelCounts | None) -> tuple[str, ...]:
    warnings = []
    if counts and counts.blank:
        warnings.append(on_blanks(counts.blank))
    if counts and counts.unasked:
        warnings.append(on_unasked(counts.unasked))
    return tuple(warnings)


def on_blanks(count: int) -> str:
    return (
        f"No label was given for {counted(count, 'row')} that sample asked for. Estimates assume "
        "that such rows are like the labelled ones of about their score, and a guarantee counts "
        "them against the rule. Label them if you can."
    )


def on_unasked(count: int) -> str:
    return (
        f"The figures leave out {counted(count, 'label')} that sample did not ask for, since rows "
        "that were labelled for another reason may differ from the rest."
    )


def _on_the_labels(counts: LabelCounts, positive: Label, rows: str = "") -> str:
    rows, positives = rows or counted(counts.rows, "row"), phrases.amount(counts.positives)
    if counts.kind == "censored":
        free, censored = counts.labelled - counts.positives, counts.rows - counts.labelled
        return (
            f"The positive class, {positive}, is an event by the horizon of {counts.horizon}. Of "
            f"{rows}, {positives} had one, {free:,} reached the horizon with none, and "
            f"{censored:,} {'was' if censored == 1 else 'were'} censored before it."
        )
    found = f"{counted(counts.positives, 'positive')} (class {positive})"
    if counts.estimated:
        return f"Of {rows}, {counts.labelled:,} had a label, with {found} among them."
    how = "a random sample" if counts.kind == "random" else "weighted by one over their chances"
    return (
        f"The figures are from the {counted(counts.rows, 'labelled row')} alone, which are {how} "
        f"and have {found}."
    )


def _assumed(counts: LabelCounts) -> str:
    if counts.kind == "censored":
        alike = "score and the same segment" if counts.by_segment else "score"
        return f"among rows of about the same {alike}, being censored says nothing of the risk"
    if counts.rounds:
        blanks = ", and that those left blank are like the others" if counts.blank else ""
        return f"the labelled rows are those that sample drew at random{blanks}"
    if counts.kind != "partial":
        return "each row was labelled at random, with the chance that was given"
    score = "one of the scores" if counts.rival_scores else "the score"
    segment = " and the segment" if counts.by_segment else ""
    return f"{score}{segment} alone decided which rows were labelled"
