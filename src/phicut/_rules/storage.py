"""The kinds of rule, and reading a saved one strictly."""

import json
from typing import Any, NoReturn, get_args

from phicut._errors import InputError, excerpt
from phicut._files import ZIP, PathLike, distinct_entries, open_archive
from phicut._rules.argmax import MulticlassRule
from phicut._rules.base import FORMAT, FORMAT_VERSION, remembering
from phicut._rules.costs import CostRule
from phicut._rules.entries import read_list
from phicut._rules.foreign import refuse_foreign_model
from phicut._rules.memory import TunedFor
from phicut._rules.multilabel import MultilabelRule
from phicut._rules.pair import PairRule
from phicut._rules.reference import ReferenceSummary
from phicut._rules.segments import SegmentRule
from phicut._rules.threshold import ThresholdRule
from phicut._rules.triage import TriageRule
from phicut._rules.written import WrittenRule

AnyRule = (
    ThresholdRule
    | PairRule
    | MulticlassRule
    | MultilabelRule
    | CostRule
    | SegmentRule
    | TriageRule
    | WrittenRule
)
KINDS: dict[str, type[AnyRule]] = {kind._kind: kind for kind in get_args(AnyRule)}

MAX_RULE_BYTES = 32 * 2**20  # room for the weights of 1,000 classes
RULE_MEMBER = "rule.json"  # of a model file


def load_rule(path: PathLike) -> AnyRule:
    """Read a rule that ``rule.save`` or ``phicut tune`` wrote, or the rule inside a model file.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    any kind of rule
        Equal to the rule that was saved.

    Raises
    ------
    InputError
        If the file is damaged, or was written by a later phicut.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ThresholdRule(0.2).save(path := pathlib.Path(folder, "rule.json"))
    ...     print(load_rule(path))
    Predict 1 when the score is 0.2 or higher; otherwise 0.
    """
    with open(path, "rb") as file:
        content = file.read(MAX_RULE_BYTES + 1)
    refuse_foreign_model(path, content)
    if content.startswith(ZIP):
        with open_archive(path, "a phicut model") as archive, archive.open(RULE_MEMBER) as member:
            content = member.read(MAX_RULE_BYTES + 1)
    try:
        version, entry = _document(content)
        newest, kind = FORMAT_VERSION, entry["kind"]
        if version <= newest and kind in KINDS:
            return _rule(entry)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not a phicut rule, or is damaged: {error}. "
            "Restore it, or save the rule again."
        ) from None
    cause = f"holds a rule of the kind {excerpt(kind)}, which this phicut does not know"
    if version > newest:
        cause = f"has rule format version {version}, newer than the {newest} that this phicut reads"
    raise InputError(f"{path} {cause}. A later phicut may have written it. Upgrade phicut.")


def _rule(entry: dict[str, Any]) -> AnyRule:
    aim, summaries = entry.pop("tuned_for", None), entry.pop("reference", None)
    rule = KINDS[entry["kind"]]._from_dict(entry)
    if summaries is not None:
        each = read_list(summaries, len(rule._outputs), "summaries of the reference")
        summaries = tuple(None if own is None else ReferenceSummary.from_dict(own) for own in each)
    return remembering(rule, None if aim is None else TunedFor._from_dict(aim), summaries)


def _document(content: bytes) -> tuple[int, dict[str, Any]]:
    if len(content) > MAX_RULE_BYTES:
        raise ValueError(f"it is over the limit of {MAX_RULE_BYTES // 2**20} MB")
    entry = json.loads(content, parse_constant=_refuse_constant, object_pairs_hook=distinct_entries)
    if not isinstance(entry, dict) or entry.pop("format", None) != FORMAT:
        raise ValueError(f'it lacks "format": "{FORMAT}"')
    version = entry.pop("version", None)
    if type(version) is not int or version < 1 or not isinstance(entry.get("kind"), str):
        raise ValueError(f"its version is {excerpt(version)} and its kind {entry.get('kind')!r}")
    return version, entry


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not strict JSON")
