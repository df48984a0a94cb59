"""A rule as people write it on a command line, such as ``s100b>=0.205``."""

import math
import re

from phicut._errors import InputError, excerpt
from phicut._rules.threshold import ThresholdRule

_FORM = re.compile(r"(.*?)\s*(>=|<=|=>|=<|[<>≥≤])\s*([^<>≥≤]*)", re.DOTALL)


def looks_written(text: str) -> bool:
    return _FORM.fullmatch(text) is not None


def parse_rule(text: str) -> ThresholdRule:
    """It predicts 1 and 0. A strict limit becomes the next float beyond it."""
    parts = _FORM.fullmatch(text.strip())
    try:
        limit = float(parts[3]) if parts and parts[1] else math.nan
    except ValueError:
        limit = math.nan
    if parts is None or not math.isfinite(limit):
        raise InputError(
            f"Cannot read the rule {excerpt(text)}. Write a column, >= or <=, and a number with a "
            'decimal point and no unit, such as "s100b>=0.205".'
        )
    if re.match(r"[-+.\d]+\s*(<=|>=|[<>≤≥])", parts[1]):
        raise InputError(
            f"{excerpt(text)} has two cuts, and only one can be written here. In Python, save them "
            'with phicut.TriageRule(low, high).save("zones.json"), and give that file.'
        )
    higher = not {">", "≥"}.isdisjoint(parts[2])
    if abs(limit) >= 2**53 and parts[3].lstrip("+-").isdecimal():
        limit = int(parts[3]) + (parts[2] == ">") - (parts[2] == "<")
    elif parts[2] in "<>":
        limit = math.nextafter(limit, math.inf if higher else -math.inf)
    return ThresholdRule(limit, "higher" if higher else "lower", score_column=parts[1])
