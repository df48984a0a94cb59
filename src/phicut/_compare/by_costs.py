"""Comparing rival scores by what their rules cost."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._compare.result import expected_value
from phicut._compare.rivals import ByMetric, Flags, Results, add_optimism_noise, flags_of
from phicut._costs.evaluation import cost_evaluation
from phicut._costs.means import Population, Stated
from phicut._costs.tuning import cost_tuning
from phicut._data.sample import Sample
from phicut._stats.options import Options
from phicut._threshold.result import Evaluation, Tuning


@dataclass(frozen=True)
class ByCosts(ByMetric):
    """Measures rivals by their cost per row."""

    stated: Stated

    def tuned(self, sample: Sample, options: Options) -> Tuning:
        return cost_tuning(sample, self.stated, options)

    def evaluated(self, rule: Any, sample: Sample, options: Options) -> Evaluation:
        return cost_evaluation(rule, sample, self.stated, options)[0]

    def flags(self, results: Results, samples: Mapping[str, Sample], options: Options) -> Flags:
        population = Population(next(iter(samples.values())), self.stated, options)
        return flags_of(results, samples, population.costs.columns)

    def paired_draws(
        self, results: Results, flags: Flags, rows: Sample, options: Options
    ) -> dict[str, Array]:
        """Normal draws, with the covariance of the rules' mean costs on these same rows."""
        population, rng = Population(rows, self.stated, options), options.generator()
        spread = population.covariance([population.paid(own) for own in flags.values()])
        unseen = [population.unseen(flags[n], expected_value(r)).max() for n, r in results.items()]
        spread += np.diag(np.square(unseen) / 2)
        variances, axes = np.linalg.eigh(spread)
        root = axes * np.sqrt(variances.clip(0)) @ axes.T  # which no sign of an axis changes
        errors = rng.standard_normal((options.n_resamples, len(flags))) @ root
        noise: dict[bytes, Array] = {}
        return {
            name: add_optimism_noise(
                expected_value(result) + error, result, flags[name], noise, rng
            )
            for (name, result), error in zip(results.items(), errors.T, strict=True)
        }

    def span(self, result: Tuning | Evaluation, draws: Array, options: Options) -> Array:
        """Its own interval allows for the long tail of amounts, which mostly cancels in a pair."""
        return np.sort(options.goal.sign * np.array(result.interval))
