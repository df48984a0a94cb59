"""The parts of a decision curve."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from phicut._arrays import Array
from phicut._report.figures import GREY
from phicut._report.stops import Stops
from phicut.metrics._counts import Counts, at_prevalence, pick


def net_benefit(counts: Counts, prevalence: float | None, risks: Any) -> Any:
    counts = at_prevalence(counts, prevalence)
    return (counts.tp - counts.fp * risks / (1 - risks)) / sum(counts)


def net_benefit_of_each_cut(stops: Stops, prevalence: float | None) -> tuple[Array, Array]:
    """Of a probability that is cut at each threshold probability."""
    risks = np.append(0, stops.thresholds[1:-1])
    edges = np.flatnonzero(risks < 1)
    return risks[edges], net_benefit(pick(stops.counts, edges), prevalence, risks[edges])


def decision_axes(counts: Counts, prevalence: float | None, ax: Axes) -> Array:
    """Draw treating all and treating none, and return the risks to draw a rule at."""
    everyone = Counts(counts.tp + counts.fn, counts.fp + counts.tn, 0, 0)
    share, risks = net_benefit(everyone, prevalence, 0.0), np.arange(1, 100) / 100
    if share < 0.02:  # treating all is worth something only at risks below the prevalence
        risks = np.geomspace(share / 10, 0.99, 200)
        ax.set_xscale("log")
    ax.plot(risks, net_benefit(everyone, prevalence, risks), color=GREY, ls="--", label="treat all")
    ax.plot(risks, np.zeros_like(risks), color="black", ls=":", label="treat none")
    ax.set(xlim=(risks[0], 1), ylim=(-share / 5, 1.05 * share), xlabel="Threshold probability")
    return risks
