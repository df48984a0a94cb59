"""Checking probabilities that come with no labels."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from phicut._arrays import Array, as_number_column, check_lengths, index_of, refuse_rows
from phicut._errors import InputError


def as_probabilities(
    eta: Any,
    mass: Any,
    names: tuple[str, str] = ("eta", "mass"),
    locate: Callable[[int], str] = index_of,
) -> tuple[Array, Array]:
    """Return each point's probability and mass, as floats."""
    refuse = partial(refuse_rows, locate=locate)
    eta = as_number_column(eta, names[0]).astype(np.float64)
    mass = as_number_column(np.ones(len(eta)) if mass is None else mass, names[1]).astype(float)
    check_lengths(dict(zip(names, (eta, mass), strict=True)))
    refuse(np.isnan(eta), f"{names[0]} is NaN or missing", "Drop or fill those rows.")
    refuse((eta < 0) | (eta > 1), f"{names[0]} is outside 0 to 1", "Give probabilities.")
    refuse(mass < 0, f"{names[1]} is negative", "Give masses of 0 or more.")
    refuse(~np.isfinite(mass), f"{names[1]} is missing or infinite", "Give finite masses.")
    present = eta[mass > 0]
    if not (present > 0).any() or not (present < 1).any():
        raise InputError(
            f"{names[0]} allows only one class, or has no rows with mass. "
            "Give probabilities that are not all 0 and not all 1."
        )
    return eta, mass
