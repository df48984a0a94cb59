"""Scoring a table with a saved model."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import polars as pl

from phicut._data.features import FeatureReader
from phicut._data.table import Table
from phicut._errors import InputError
from phicut._estimator.decisions import rule_scores
from phicut._estimator.expectations import Watch
from phicut._estimator.saved import SavedModel


class ScoredTable(Table):
    """A table with a model's scores as further columns."""

    def __init__(self, base: Table, model: SavedModel, scores: Sequence[str]) -> None:
        self.most_columns = base.most_columns + len(scores)
        super().__init__(base.name, [*base.columns, *scores], base.options)
        self.base, self.model, self.scores = base, model, scores
        self.decimal, self.guesses, self.headless = base.decimal, base.guesses, base.headless
        self.weight = base.weight
        self.remarks, names, encoder = base.remarks, model._features, model._encoder
        if not names:
            raise InputError("This model was not fitted on a table. Use it from Python.")
        sparse = not model._terms and model._inputs.library is None
        self.features = FeatureReader(base, names, model._kinds, model._terms, sparse=sparse)
        self.watch = None if encoder is None else Watch(encoder, names, model._expected)

    def read(self, frame: pl.DataFrame, start: int) -> Any:
        """The features of some rows, which are watched in the first pass over them."""
        features = self.features.read(frame, start)
        if not isinstance(features, pl.DataFrame):
            return features
        if self.watch is None:
            return self.model._inputs.as_fitted([column.to_numpy() for column in features])
        if start >= self.watch.rows:
            self.watch.add(features)
        return features

    def score(self, frame: pl.DataFrame, start: int) -> pl.DataFrame:
        if not frame.height:
            return pl.DataFrame(schema=dict.fromkeys(self.scores, pl.Float64))
        model, features = self.model, self.read(frame, start)
        try:
            scores = rule_scores(model._scores(features), model.rule_, model._classes)
        except ValueError as error:  # as from a user's learner that takes no blank cell
            cause = str(error).partition("\n")[0].rstrip(".")
            raise InputError(f"The model cannot score {self.name}: {cause}.") from None
        return pl.DataFrame(scores, list(self.scores), orient="row")

    def frames(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        own = [name for name in names if name not in self.scores]
        if len(own) == len(names):
            yield from self.base.frames(names, numeric)
            return
        for start, frame in self.base.numbered([*own, *self.features.columns]):
            scored = frame.hstack(self.score(frame, start))
            yield pl.DataFrame([scored[name] for name in names])

    def notes(self) -> tuple[str, ...]:
        self.base.dropped = self.dropped
        return (*self.base.notes(), *(self.watch.notes() if self.watch else ()))

    def locate(self, row: int) -> str:
        return self.base.locate(row)
