"""``phicut compare``."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from phicut._cli import choosing
from phicut._cli.console import fail_check
from phicut._cli.labels import LateLabelFlags, draw_of, with_chances
from phicut._cli.options import (
    COST,
    GUARANTEE,
    METHOD,
    POSITIVE,
    File,
    InputFlags,
    LabellingFlags,
    OutputFlags,
    cost_columns,
    option,
    parse_costs,
    switch,
)
from phicut._cli.outputs import check_outputs
from phicut._cli.saved import open_rule
from phicut._errors import InputError, excerpt, listed

if TYPE_CHECKING:
    from phicut._data.table import Table


def compare(
    file: File,
    *,
    label: str | None = option("--label COLUMN", "The true classes."),
    score: list[str] | None = option("--score COLUMN", "A rival score. Repeat it for each."),
    rule: list[str] | None = option(
        "--rule RULE", 'A fixed rule, saved or such as "crp>=90 or fever==yes". Repeat it for each.'
    ),
    margin: float | None = option(
        "--margin SIZE", "Test non-inferiority to the first rule, in sensitivity and specificity."
    ),
    measuring: LabellingFlags,
    joining: LateLabelFlags,
    cost: list[str] | None = COST,
    pos_label: str | None = POSITIVE,
    method: str | None = METHOD,
    direction: list[str] | None = option(
        "--direction SIDE", "higher, lower or auto; or COLUMN=lower for one score. May be repeated."
    ),
    step: list[str] | None = option(
        "--step SIZE", "Cut at its multiples; or COLUMN=0.01 for one score. May be repeated."
    ),
    guarantee: bool = GUARANTEE,
    out: Path | None = option("--out FILE", "Save the best score's rule, as JSON."),
    check: bool = switch("--check", "Exit with status 3 unless every rule is non-inferior."),
    showing: OutputFlags,
    reading: InputFlags,
) -> None:
    """Compare scores or fixed rules on the same rows, and say which is best and how surely.

    \b
    Examples:
      phicut compare markers.csv --label outcome --positive Poor --score s100b --score ndka
      phicut compare scores.csv --label fraud --rule champion.json --score challenger --json
      phicut compare study.csv --label sick --rule doctor==yes --rule "crp>=90" --margin 0.05
    """
    from phicut._compare.compare import compare_columns

    check_outputs({"rule": out, "page": showing.report}, [file, *(rule or ()), *joining.files])
    if check and margin is None:
        raise InputError("--check needs something to check, such as --margin 0.05.")
    if rule and len(set(rule)) < len(rule):
        raise InputError(f"Give each rule once, not {listed(rule)}.")
    fixed, costs = [_fixed_rule(text) for text in rule or ()], parse_costs(cost)
    read = [name for each in fixed for name in _columns_of(each)]
    positive = pos_label or next((own for r in fixed if (own := r._classes[1]) != 1), None)
    wanted = [*(score or ()), *read]
    table = joining.open(file, reading, measuring, [label] if label else [], wanted, positive)
    scores = [table.find(name) for name in score or ()]
    rules = _by_name(table, dict(zip(rule or (), fixed, strict=True)), scores)
    remembered = [name for each in fixed for name in each._needs.labels if name and table.has(name)]
    named = [label] if label else [] if joining.files else remembered[:1]
    labels = choosing.label_columns(
        table,
        named,
        [*map(table.find, wanted), *measuring.columns, joining.id, *cost_columns(costs)],
    )
    side, sides = _by_score(table, direction, str)
    size, sizes = _by_score(table, step, _number)
    cutting = {"pos_label": pos_label, "method": method, "guarantee": guarantee, "step": size}
    options = joining.offered(measuring.options(direction=side, **cutting))
    columns = measuring.columns_with(labels[:1], scores)._replace(scores=scores)
    columns = with_chances(columns, draw_of(table))
    own = {"direction": sides, "step": sizes}
    result = compare_columns(columns, table, options, rules, own, costs, margin)
    showing.present(result, table.notes(), out, **joining.counts(table))
    if check and result.non_inferior and not all(result.non_inferior.values()):
        fail_check()


def _columns_of(rule: Any) -> list[str]:
    needs = rule._needs
    return [*(needs.scores or ()), *(category.name for category in needs.categories.values())]


def _by_name(table: "Table", given: dict[str, Any], scores: list[str]) -> dict[str, Any]:
    """A cut is named after its column, and any other rule by its text or its file.

    So are cuts that share a column, and one whose only rival is its own column, tuned.
    """
    from phicut._compare.reading import is_decided

    cuts = {text: rule for text, rule in given.items() if not is_decided(rule)}
    columns = {text: table.find(rule._needs.scores[0]) for text, rule in cuts.items()}
    rules = {}
    for text, rule in given.items():
        column = columns.get(text, text)
        shared = list(columns.values()).count(column) > 1 or (len(given), scores) == (1, [column])
        rules[text if shared else column] = rule
    return rules


def _fixed_rule(text: str) -> Any:
    rule = open_rule(text)
    if rule._needs.subjects and not rule._needs.scores:
        raise InputError(f'{text} remembers no score column. Write it out, such as "risk>=0.5".')
    return rule


def _by_score(
    table: "Table", given: list[str] | None, read: Callable[[str], Any]
) -> tuple[Any, dict[str, Any]]:
    """The value for all the scores, if any, and those for single ones."""
    pairs = [text.rpartition("=") for text in given or ()]
    common = [read(value) for _, sign, value in pairs if not sign]
    if len(common) > 1:
        raise InputError(f"Say which score each of {listed(common)} is for, as in COLUMN=VALUE.")
    own = {table.find(name): read(value) for name, sign, value in pairs if sign}
    return next(iter(common), None), own


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"--step must be a number such as 0.01, not {excerpt(text)}.") from None
