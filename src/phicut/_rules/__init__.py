"""Decision rules: applying them, storing them, and writing them as SQL."""

from phicut._rules.storage import load_rule
from phicut._rules.threshold import ThresholdRule

__all__ = ["ThresholdRule", "load_rule"]
