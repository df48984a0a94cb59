"""The decision rule that is best for MCC, or any confusion-matrix metric.

>>> import phicut
>>> print(phicut.optimize([0, 0, 1, 0, 1], [0.1, 0.3, 0.5, 0.2, 0.9]).rule)
Predict 1 when the score is 0.4 or higher; otherwise 0.
"""

import lazy_loader

__version__ = "0.3.0"

# Each name in __init__.pyi is imported on first use, so a program waits only for what it calls.
__getattr__, _, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
