"""The decision rule that is best for MCC, or any confusion-matrix metric.

>>> import phicut
>>> print(phicut.optimize([0, 0, 1, 0, 1], [0.1, 0.3, 0.5, 0.2, 0.9]).rule)
Predict 1 when the score is 0.4 or higher; otherwise 0.
"""

import importlib
from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from phicut import plot
    from phicut._estimator.classifier import PlugInClassifier
    from phicut._estimator.scorer import best_cut_scorer

__version__ = "0.1.0"

__all__ = [
    "InfeasibleError",
    "InputError",
    "Metric",
    "PlugInClassifier",
    "bayes_classifier",
    "best_cut_scorer",
    "curve",
    "estimate_prevalence",
    "evaluate",
    "load_rule",
    "metrics",
    "optimize",
    "plot",
    "tune",
]

# These need scikit-learn or Matplotlib, which take a second to import.
_LAZY = {
    "PlugInClassifier": "phicut._estimator.classifier",
    "best_cut_scorer": "phicut._estimator.scorer",
    "plot": "phicut.plot",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _LAZY:
            raise AttributeError(f"module 'phicut' has no attribute {name!r}")
        module = importlib.import_module(_LAZY[name])
        return module if name == "plot" else getattr(module, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
