"""Opening a saved rule or model, and finding the columns that it needs."""

import os
import warnings
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from phicut._cli import choosing
from phicut._errors import InputError, listed, refuse_options
from phicut._files import ZIP
from phicut._label_sets import LabelSet
from phicut._labels import Label, from_text
from phicut._rules.base import Rule, renamed
from phicut._rules.decisions import outcomes_with
from phicut._rules.parsing import looks_written, parse_rule
from phicut._rules.storage import load_rule
from phicut._rules.written import WrittenRule

if TYPE_CHECKING:
    from phicut._data.table import Table
    from phicut._estimator.saved import SavedModel


def is_written(given: str) -> bool:
    """Whether this is a rule itself, and not the name of a file."""
    return looks_written(given) and not os.path.exists(given)


def open_saved(
    given: str,
    positive: str | None = None,
    negative: str | None = None,
    trusted: list[str] | None = None,
) -> tuple[Rule, "SavedModel | None"]:
    """``positive`` and ``negative`` name the classes of a rule that is written out."""
    if is_written(given):
        refuse_options("a rule", trusted=trusted or None)
        yes: Label = 1 if positive is None else from_text(positive)
        no: Label = int(yes == 0)
        if isinstance(positive, LabelSet):
            yes, no = positive, "other"
        no = no if negative is None else from_text(negative)
        rule = parse_rule(given)
        return renamed(rule, outcomes_with(rule, no, yes)), None
    path = Path(given)
    if not path.exists() and not path.suffix:
        raise InputError(
            f'There is no file {given}. Put a rule in quotes, as in "{given}>=0.5", or the shell '
            "takes > and < for itself."
        )
    if path.exists():
        refuse_options("a saved rule, which has its labels", pos_label=positive, negative=negative)
    if path.is_file():
        with open(path, "rb") as file:
            if file.read(len(ZIP)) == ZIP:
                model = _open_model(path, trusted or [])
                return model.rule_, model
    refuse_options("a rule", trusted=trusted or None)
    return load_rule(path), None


def open_rule(given: str, positive: str | None = None) -> Rule:
    """For a command that takes no model."""
    rule, model = open_saved(given, positive)
    if model is not None:
        raise InputError(
            f"{given} is a model. Add its scores to the file with phicut apply, and write its cut "
            'as a rule, such as "score>=0.5".'
        )
    return rule


def _open_model(path: Path, trusted: list[str]) -> "SavedModel":
    """The command shows no library's warnings, so this one becomes a note."""
    from phicut._estimator.saved import load_model

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = load_model(path, trusted)
    for warning in caught:
        if then := getattr(warning.message, "original_sklearn_version", None):
            model._notes = (
                f"The learner in {path} was saved with scikit-learn {then}, and may score "
                f"differently with this {version('scikit-learn')}. Install scikit-learn=={then}, "
                "or fit it again.",
            )
    return model


def rule_score_columns(
    table: "Table", rule: Rule, given: list[str] | None, taken: list[str | None]
) -> list[str]:
    names = given or list(rule._needs.scores or ())
    wanted = len(rule._needs.subjects)
    if isinstance(rule, WrittenRule) and given and len(given) == wanted:
        own = {table.find(name): name for name in rule._numeric if table.has(name)}
        read = [own.get(name, name) for name in map(table.find, given)]
        rule._check_stand_ins(rule._needs.in_order(read), own.values())
    if wanted == 1:
        return [choosing.score_column(table, names, taken)]
    if len(names) != wanted:
        found = f", not {listed(names)}" if names else ""
        raise InputError(f"This rule takes {wanted} scores per row{found}. Give --score for each.")
    return rule._needs.in_order([table.find(name) for name in names])
