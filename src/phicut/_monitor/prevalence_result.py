"""What `estimate_prevalence` returns."""

from dataclasses import dataclass

from phicut._report.phrases import interval_heading
from phicut._report.summary import Block, Lead
from phicut._results.base import Result


@dataclass(frozen=True, repr=False, eq=False)
class PrevalenceEstimate(Result):
    """Pass it whole as ``prevalence=``, and the intervals will allow for its error.

    Attributes
    ----------
    estimate : float
    interval : (float, float)
    confidence : float
    warnings : tuple of str

    Examples
    --------
    >>> import phicut
    >>> labels, scores = [0] * 50 + [1] * 50, [0.1] * 50 + [0.9] * 50
    >>> found = phicut.estimate_prevalence(labels, scores, [0.1] * 900 + [0.9] * 100)
    >>> phicut.tune(labels, scores, prevalence=found).prevalence == found.estimate
    True
    """

    estimate: float
    interval: tuple[float, float]
    confidence: float
    warnings: tuple[str, ...]

    def _summary(self) -> list[Block]:
        share, low, high = (f"{100 * value:.3g}%" for value in (self.estimate, *self.interval))
        within = f"{interval_heading(self.confidence)} {low} to {high}"
        return [Lead(f"The prevalence among the new scores is {share} ({within}).")]
