"""From a rule's text to the simplest kind of rule that decides so."""

import math
import re

from phicut._errors import InputError, excerpt
from phicut._rules.conditions import Inequality
from phicut._rules.grammar import Parser, cut_of
from phicut._rules.threshold import ThresholdRule
from phicut._rules.triage import TriageRule
from phicut._rules.written import WrittenRule

_ONE_CUT = re.compile(r"(.+?)\s*(>=|<=|=>|=<|[<>≥≤])\s*([^<>≥≤]*)", re.DOTALL)
# What shows that the text before the last comparison is more than a column's name.
_BEYOND_A_NAME = re.compile(
    r"""^["'`]|^[-+.\d]+\s*(=?[<>]|[≥≤])|[<>=≥≤≠].*(\b(and|or)\b|[&|,]|\w\s+\w)|[<>=!]$""",
    re.DOTALL | re.IGNORECASE,
)


def looks_written(text: str) -> bool:
    """A file's path may have an equals sign too, as in ``month=3/rule.json``."""
    return bool(re.search(r"[<>≥≤≠]|[=!]=|=[^/\\.]*$", text))


def parse_rule(text: str) -> ThresholdRule | WrittenRule | TriageRule:
    """Read a rule as people write it. The text is never run as code.

    Parameters
    ----------
    text : str
        Comparisons joined by ``and``, ``or`` and brackets, where ``and`` binds first. Each is a
        column with ``>=``, ``>``, ``<=`` or ``<`` and a number, or with ``==`` or ``!=`` and a
        value. Quote a name or a value that has spaces or signs. A pair of cuts for triage is
        written as ``rule out troponin<5, rule in troponin>=52``. The limits are 2,000 characters,
        and brackets 12 deep.

    Returns
    -------
    ThresholdRule, WrittenRule or TriageRule
        The first for one cut, and the last for a pair. It predicts 1 and 0.

    Raises
    ------
    InputError
        It points at the mistake.

    Examples
    --------
    >>> rule = parse_rule("crp>=90 or (age>62 and fever==yes)")
    >>> rule.predict({"crp": [120, 40], "age": [None, 70], "fever": ["no", "no"]}).tolist()
    [1, 0]
    """
    parser = Parser(text)
    if parser.has_zones:
        return _triage(*parser.zones(), text)
    # The name in a lone cut needs no quotes, whatever it holds.
    parts = _ONE_CUT.fullmatch(text.strip())
    if parts and not _BEYOND_A_NAME.search(parts[1]) and (cut := cut_of(*parts.groups())):
        return cut
    condition = parser.condition()
    return condition.cut if isinstance(condition, Inequality) else WrittenRule(text)


def _triage(ruled_out: ThresholdRule, ruled_in: ThresholdRule, text: str) -> TriageRule:
    limit, way = ruled_out.threshold, ruled_in._direction_sign
    assert limit is not None
    assert ruled_in.threshold is not None
    kept = limit + way if isinstance(limit, int) else math.nextafter(limit, way * math.inf) + 0.0
    if way * kept > way * ruled_in.threshold:
        raise InputError(f"{excerpt(text)} rules some scores both out and in. Check the two cuts.")
    low, high = sorted([kept, ruled_in.threshold])
    return TriageRule(low, high, ruled_in.direction, score_column=ruled_in.score_column)
