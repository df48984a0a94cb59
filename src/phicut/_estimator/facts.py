"""What ``phicut fit`` says of its model, beside the rule."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from phicut._errors import counted, listed
from phicut._estimator.panel.equation import Equation
from phicut._messages import quoted
from phicut._report import phrases
from phicut._report.summary import Block, Omission, TextTable
from phicut._results.base import Record
from phicut._stats.intervals import Interval

_MOST_SHOWN = 10  # features, in a terminal
_MOST_NAMED = 50  # features, in the methods
_MODELS = {
    "logistic": "logistic regression with a ridge penalty",
    "forest": "a forest of extremely randomised trees",
    "boosting": "histogram gradient boosting",
    "svm": "a support vector machine with a Gaussian kernel",
}
_FILLS = {
    "median": "the rounded median, {}",
    "zero": "0",
    "own_category": "a category of their own",
    "other_category": "the category of rare values",
    "left_out": "nothing, as the feature was too empty to use",
}


@dataclass(frozen=True, eq=False)
class Importance(Record):
    """By how much shuffling one feature raises the held-out Brier score."""

    feature: str
    brier_increase: float
    interval: Interval


@dataclass(frozen=True, eq=False)
class ForwardStep(Record):
    """The rows of one stretch of time, as decided by a model of all the earlier ones."""

    first: str
    last: str
    n_rows: int
    value: float
    flag_rate: float | None


@dataclass(frozen=True, eq=False)
class Filled(Record):
    """The blank cells of one feature, and what the model saw in their place."""

    feature: str
    n_cells: int
    method: str  # a key of `_FILLS`
    value: float | str | None  # a date is text

    def _with_what(self) -> str:
        shown = f"{self.value:.15g}" if isinstance(self.value, float) else self.value
        return _FILLS[self.method].format(shown)


@dataclass(frozen=True, eq=False)
class ModelFacts(Record):
    """The JSON of ``phicut fit`` holds these under ``model``."""

    n_rows: int
    n_features: int
    shares: Mapping[str, float]
    n_splits: int
    importance: tuple[Importance, ...]
    time: str | None
    steps: tuple[ForwardStep, ...]
    filled: tuple[Filled, ...]
    found_groups: str | None  # the column that was taken to name groups, though none was given
    n_censored: int = 0  # rows, before the horizon
    features: tuple[str, ...] = ()
    _equation: Equation | None = None
    _no_equation: str | None = None  # why a logistic model has none

    def to_dict(self) -> dict[str, Any]:
        own = self._equation.to_dict() if self._equation else {}
        return super().to_dict() | own

    def blocks(self, tuning: Any) -> list[Block]:
        return [
            *self._on_steps(tuning._title),
            *(self._equation._blocks() if self._equation else []),
            *(
                [f"The model has no equation, since {self._no_equation}."]
                if self._no_equation
                else []
            ),
            *self._on_features(tuning.confidence),
            *self._on_gaps(),
        ]

    def methods(self) -> list[str]:
        each = ", ".join(f"{_MODELS[name]} ({share:.0%})" for name, share in self.shares.items())
        model = f"a blend of {each}" if len(self.shares) > 1 else _MODELS[next(iter(self.shares))]
        how = "held out from its training"
        if self.time:
            how = (
                f"from {self.n_splits} steps forward in {quoted(self.time)}, each scored by a "
                "model of the earlier rows; the final model was fitted on all rows"
            )
        elif self.n_splits > 1:
            how = (
                f"from {self.n_splits}-fold cross-validation; the final model was fitted on all "
                "rows"
            )
        refitted = (
            "Intervals allow for how the final model differs from those that gave the scores."
        )
        size = f"{counted(self.n_rows, 'row')} and {counted(self.n_features, 'feature')}"
        return [
            f"The model was {model}.",
            f"It was developed on {size}: {listed(self.features, _MOST_NAMED)}.",
            *(self._equation._on_the_penalty() if self._equation else []),
            *self._on_preparation(),
            f"The rule was tuned on scores {how}.",
            *([refitted] if self.n_splits > 1 else []),
            "Features were ranked by permutation importance for the Brier score on held-out rows.",
        ]

    def _on_preparation(self) -> Iterator[str]:
        if self.filled:
            each = [
                f"{gaps.n_cells:,} of {quoted(gaps.feature)} with {gaps._with_what()}"
                for gaps in self.filled
            ]
            if (more := len(each) - _MOST_SHOWN) > 0:
                each[_MOST_SHOWN:] = [f"and those of {counted(more, 'more feature')}, as listed"]
            yield f"{self._count_of_gaps()}: {'; '.join(each)}."
        if self.n_censored:
            yield (
                f"In learning, {counted(self.n_censored, 'row')} censored before the horizon "
                "counted partly as events, by their risk over the remaining time under "
                "proportional hazards. That was estimated from each model's own training rows."
            )
        if self.found_groups is not None:
            yield (
                f"Each value of {quoted(self.found_groups)} tended to keep one label, so its "
                "rows were taken for one group, and never split between training and testing."
            )

    def _count_of_gaps(self) -> str:
        cells = counted(sum(gaps.n_cells for gaps in self.filled), "blank cell")
        return f"The model kept the rows with a gap in a feature, and filled {cells}"

    def _on_gaps(self) -> list[Block]:
        if not self.filled:
            return []
        rows = [["feature", "blank cells", "filled with"]]
        for gaps in sorted(self.filled, key=lambda gaps: -gaps.n_cells):
            rows.append([gaps.feature, f"{gaps.n_cells:,}", gaps._with_what()])
        told: list[Block] = [f"{self._count_of_gaps()}.", TextTable(rows[: _MOST_SHOWN + 1], rows)]
        if (more := len(self.filled) - _MOST_SHOWN) > 0:
            told.append(Omission(f"The report and the JSON list {more:,} more."))
        return told

    def _on_steps(self, title: str) -> list[Block]:
        if not self.steps:
            return []
        rows = [[self.time or "", "rows", title, "flag rate"]]
        for step in self.steps:
            figures = map(phrases.figure, (step.value, step.flag_rate))
            rows.append([f"{step.first} to {step.last}", f"{step.n_rows:,}", *figures])
        flags = self.steps[0].flag_rate is not None
        return [
            "The figures above pool these stretches of time, each scored by a model of the rows "
            "before it. One later stretch may differ as much as they do, which the intervals do "
            "not allow for. The saved model has learnt from all the rows.",
            TextTable([row if flags else row[:-1] for row in rows]),
        ]

    def _on_features(self, confidence: float) -> list[Block]:
        clear = [each for each in self.importance if each.interval[0] > 0]
        if not clear:
            return ["Shuffling no single feature made the held-out scores clearly worse."]
        rows = [["feature", "rise in Brier score", phrases.interval_heading(confidence)]]
        for each in self.importance:
            rise, low, high = (f"{value:.5f}" for value in (each.brier_increase, *each.interval))
            rows.append([each.feature, rise, f"{low} to {high}"])
        shown = [row for row, each in zip(rows[1:], self.importance, strict=True) if each in clear]
        told: list[Block] = [
            "The features that matter are those whose shuffling among the held-out rows makes the "
            "scores worse. Features that say the same thing hide each other.",
            TextTable([rows[0], *shown[:_MOST_SHOWN]], rows),
        ]
        if (more := len(clear) - _MOST_SHOWN) > 0:
            told.append(Omission(f"The report and the JSON list {more:,} more."))
        unused = sum(gaps.method == "left_out" for gaps in self.filled)
        if len(self.importance) < self.n_features - unused:
            measured = counted(len(self.importance), "feature")
            told.append(f"Only the {measured} that the scores follow most closely were measured.")
        return told
