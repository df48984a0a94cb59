"""One round, from the labels so far to its result. The caller makes the passes over the scores."""

import numbers
from dataclasses import replace

import numpy as np

from phicut._arrays import Array
from phicut._errors import InputError, excerpt
from phicut._report.summary import Block
from phicut._rules.base import Rule
from phicut._sampling.aims import aim_of, edges_at
from phicut._sampling.allocation import Allocation, for_a_cut, for_an_audit
from phicut._sampling.drawing import Drawing
from phicut._sampling.findings import findings
from phicut._sampling.guarantee import audit_findings, for_guarantee, guarantee_findings
from phicut._sampling.result import Sampling
from phicut._stats.options import Options
from phicut._stats.sampling import Asked, Draw, fingerprint


def seed_of(options: Options, rule: Rule | None) -> int:
    """An audit's depends on the rule, or it would draw the very rows that tuned the rule."""
    cuts = aim_of(options, rule)[0].cuts if rule else None
    return fingerprint(np.array(cuts or ()), 1, int(options.generator().integers(2**48)))


class NextRound(Drawing):
    """Give it every batch of scores with `add`, and then take its `result`."""

    def __init__(
        self, draw: Draw, asked: Asked, count: int, options: Options, rule: Rule | None = None
    ) -> None:
        if isinstance(count, bool) or not isinstance(count, numbers.Integral) or count < 1:
            raise InputError(f"Ask for a whole number of rows from 1, not {excerpt(count)}.")
        aim, options = aim_of(options, rule, draw)
        draw = draw.split_at(edges_at(aim))
        if aim.guarantee:
            allocation = Allocation(
                for_guarantee(draw, asked, min(count, draw.n_rows), aim, options)
            )
        elif aim.cuts is None:
            allocation = for_a_cut(draw, asked, options.goal)
        else:
            allocation = for_an_audit(draw, asked, options.goal, edges_at(aim))
        super().__init__(draw, allocation, int(count), aim)
        self._asked: Asked = asked
        self._options: Options = options

    def result(self, scores: Array | None = None, unasked: int = 0) -> Sampling:
        """``unasked`` counts the labels that were set aside, as no round asked for their rows."""
        (draw, rows), asked, aim, options = self.finish(), self._asked, self._aim, self._options
        before = replace(draw, rounds=draw.rounds[:-1])
        told: list[Block] = []
        if aim.guarantee and aim.cuts is None:
            told += guarantee_findings(before, asked, len(rows), options)
        else:
            told += findings(before, asked, self._allocation.weights, aim, options)
            if aim.guarantee:
                told += audit_findings(before, asked, aim, options)
        return Sampling.of(draw, rows, self._count, asked, told, unasked, scores)
