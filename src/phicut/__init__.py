"""The decision rule that is best for MCC, or any confusion-matrix metric.

>>> import phicut
>>> print(phicut.optimize([0, 0, 1, 0, 1], [0.1, 0.3, 0.5, 0.2, 0.9]).rule)
Predict 1 when the score is 0.4 or higher; otherwise 0.
"""

from phicut import metrics
from phicut._api.bayes import bayes_classifier
from phicut._api.curve import curve
from phicut._api.evaluate import evaluate
from phicut._api.optimize import optimize
from phicut._api.prevalence import estimate_prevalence
from phicut._api.tune import tune
from phicut._errors import InfeasibleError, InputError
from phicut._rules import load_rule
from phicut.metrics import Metric

__version__ = "0.1.0"

__all__ = [
    "InfeasibleError",
    "InputError",
    "Metric",
    "bayes_classifier",
    "curve",
    "estimate_prevalence",
    "evaluate",
    "load_rule",
    "metrics",
    "optimize",
    "tune",
]
