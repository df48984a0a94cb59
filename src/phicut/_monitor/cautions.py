"""What to beware of in one output's new rows."""

from collections.abc import Sequence

from phicut._errors import counted, listed
from phicut._messages import quoted
from phicut._monitor.findings import Period
from phicut._monitor.history import History
from phicut._results.gates import unchecked

_FEW = 30  # rows of a class in the reference, whose rates are then known to about 0.18


def warnings_of(history: History, whole: Period, periods: Sequence[Period]) -> tuple[str, ...]:
    reference, output = history.reference, history.output
    sizes, needs = reference.class_sizes, output.rule._needs
    told = [unchecked(text, why, "by the labels") for text, why in whole._unchecked.items()]
    few = [label for label, size in zip(output.classes, sizes, strict=True) if size < _FEW]
    if few and reference.labelled:
        told.append(
            f"The reference has fewer than {_FEW} rows whose class is {listed(few)}, so only a "
            "large change can be seen, and the estimates are rough. Give it more."
        )
    if whole.n_missing:
        numbers = [n for role, n in needs.extra_columns.items() if role not in needs.categories]
        needed = " or ".join(["a score", *(f"a value of {quoted(name)}" for name in numbers)])
        told.append(
            f"Left out {counted(whole.n_missing, 'new row')} for want of {needed}. Find out "
            "why they lack it."
        )
    # By chance, about two rows in as many as the reference has lie beyond its ends.
    if whole.n_outside > 10 + whole.n_rows * 20 / sizes.sum():
        told.append(
            f"{counted(whole.n_outside, 'new row')} ({whole.n_outside / whole.n_rows:.1%}) "
            "have scores outside the reference's range, and were given the risk at its nearer "
            "end. Check that the model and the scale are the same."
        )
    if small := [period._name for period in periods or [whole] if period._of_scores is None]:
        which = f"in {listed(small)}" if periods else "in all"
        told.append(f"There are too few new rows or groups {which} to give a status.")
    mixed = [period for period in (whole, *periods) if period._of_scores == "prevalence"]
    if any(min(period.prevalences.values()) * period.n_rows < 1 for period in mixed):
        told.append(
            "The mixture that fits has no rows of some class. Either that class has all but "
            "gone, or the scores have shifted in a way that looks alike. Label some of the new "
            "rows."
        )
    contradicted = [period._name for period in periods if period._labels_contradict]
    if contradicted or whole._labels_contradict:
        where = f" in {listed(contradicted)}" if contradicted else ""
        told.append(
            f"The labels contradict the estimates{where}, so do not rely on those. Either the link "
            "between the scores and the truth has changed, or more than the score decided which "
            "rows have a label."
        )
    return tuple(told)
