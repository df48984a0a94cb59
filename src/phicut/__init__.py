"""The decision rule that is best for MCC, or any confusion-matrix metric.

>>> import phicut
>>> print(phicut.optimize([0, 0, 1, 0, 1], [0.1, 0.3, 0.5, 0.2, 0.9]).rule)
Predict 1 when the score is 0.4 or higher; otherwise 0.
"""

import importlib
from typing import TYPE_CHECKING

from phicut import metrics
from phicut._errors import InfeasibleError, InputError
from phicut.metrics import Metric

if TYPE_CHECKING:
    from phicut import plot
    from phicut._api.bayes import bayes_classifier
    from phicut._api.curve import curve
    from phicut._api.evaluate import evaluate
    from phicut._api.optimize import optimize
    from phicut._api.prevalence import estimate_prevalence
    from phicut._api.tune import tune
    from phicut._estimator.classifier import PlugInClassifier
    from phicut._estimator.scorer import best_cut_scorer
    from phicut._rules.storage import load_rule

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

# Each is imported on first use, so that a program waits only for what it calls.
_HOMES = {
    "PlugInClassifier": "_estimator.classifier",
    "bayes_classifier": "_api.bayes",
    "best_cut_scorer": "_estimator.scorer",
    "curve": "_api.curve",
    "estimate_prevalence": "_api.prevalence",
    "evaluate": "_api.evaluate",
    "load_rule": "_rules.storage",
    "optimize": "_api.optimize",
    "plot": "plot",
    "tune": "_api.tune",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'phicut' has no attribute {name!r}")
        module = importlib.import_module(f"phicut.{_HOMES[name]}")
        globals()[name] = module if name == "plot" else getattr(module, name)
        return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
