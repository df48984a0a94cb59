"""One round, from the labels so far to its result. The caller makes the passes over the scores."""

from phicut._arrays import Array
from phicut._rules.base import Rule
from phicut._sampling.allocation import for_metric
from phicut._sampling.drawing import Drawing
from phicut._sampling.guarantee import for_guarantee, guarantee_findings
from phicut._sampling.result import Sampling
from phicut._stats.options import Options
from phicut._stats.sampling import Aim, Asked, Draw


def seed_of(options: Options) -> int:
    return int(options.generator().integers(2**48))


def aim_of(options: Options, rule: Rule | None = None, after: Draw | None = None) -> Aim:
    """Check what was asked for."""
    goal = options.goal
    constraints = tuple(constraint.text for constraint in goal.constraints)
    direction = options.direction_used
    return Aim(goal.metric.name, constraints, options.guarantee, direction, options.confidence)


class NextRound(Drawing):
    """Give it every batch of scores with `add`, and then take its `result`."""

    def __init__(
        self, draw: Draw, asked: Asked, count: int, options: Options, rule: Rule | None = None
    ) -> None:
        aim = aim_of(options, rule, draw)
        if aim.guarantee:
            weights = for_guarantee(draw, asked, count, aim, options)
        else:
            weights = for_metric(draw, asked, aim, options.goal)
        super().__init__(draw, weights, count, aim)
        self._asked = asked
        self._findings: tuple[str, ...] = ()
        if aim.guarantee and rule is None:
            self._findings = tuple(guarantee_findings(draw, asked, count, options))

    def result(self, scores: Array | None = None, unasked: int = 0) -> Sampling:
        """``unasked`` counts the labels that were set aside, as no round asked for their rows."""
        draw, rows = self.finish()
        return Sampling.of(draw, rows, self._asked, self._findings, unasked, scores)
