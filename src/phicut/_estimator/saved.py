"""A model as it is served: `load_model`, what it returns, and a table with its scores."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from phicut._arrays import Array
from phicut._data.cells.features import FeatureReader, Kind
from phicut._data.cells.numbers import MISSING
from phicut._data.table import Table, unnamed
from phicut._errors import InputError, counted
from phicut._estimator.auto.blend import Blend
from phicut._estimator.auto.encoding import Encoder
from phicut._estimator.auto.terms import Unpenalised
from phicut._estimator.auto.text_features import TextColumns
from phicut._estimator.decisions import rule_scores
from phicut._estimator.expectations import DriftCounter, FeatureSummary, expected_of
from phicut._estimator.inputs import TEXT, ByColumn, Inputs
from phicut._estimator.panel.equation import Equation, equation_of
from phicut._estimator.predicting import PredictorMixin, check_not_one_row, indexable
from phicut._estimator.storage.model_file import ModelContents, read_model, write_model
from phicut._files import PathLike


def load_model(path: PathLike, trusted: Iterable[str | type] = ()) -> "SavedModel":
    """Open a model that ``model.save`` or ``phicut fit`` wrote. No stored code is run.

    Parameters
    ----------
    path : str or path
    trusted : list of types, or of their full names
        For a learner of your own: those of its types that skops does not trust by itself. An
        error names any that are not listed. List them only if you know where the file came from.

    Returns
    -------
    SavedModel

    Raises
    ------
    InputError
        If the file is damaged, holds a type that is not trusted, or is from a later phicut.

    Examples
    --------
    >>> import pathlib, tempfile, phicut, polars as pl
    >>> rows = pl.DataFrame({"dose": range(40), "ward": ["east", "west"] * 20})
    >>> fitted = phicut.PlugInClassifier().fit(rows, rows["dose"] > 29)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fitted.save(path := pathlib.Path(folder, "model.skops"))
    ...     model = load_model(path)
    >>> model.predict({"ward": "east", "dose": 38}).tolist()
    [True]
    """
    return SavedModel(*read_model(path, trusted))


class SavedModel(PredictorMixin):
    """A model and its rule, as `load_model` returns them. It predicts, and is not fitted again.

    If the model was fitted on named columns, ``X`` may be a frame with those columns in any order
    and others besides, one row as a dict, a list of such rows, or a dict of columns. An array is
    read by position.

    Attributes
    ----------
    rule_
    threshold_ : float
        For two classes.
    equation_
        As in `PlugInClassifier`, but with no intervals.
    estimator_, classes_, n_features_in_, feature_names_in_
        As in `PlugInClassifier`.

    Examples
    --------
    >>> hasattr(SavedModel, "predict"), hasattr(SavedModel, "fit")
    (True, False)
    """

    _notes: tuple[str, ...] = ()  # on its file, for the command to show

    def __init__(
        self,
        estimator: Any,
        rule: Any,
        inputs: Inputs,
        classes: Array | None,
        response: str = "predict_proba",
        expected: Mapping[str, FeatureSummary] | None = None,
    ) -> None:
        """``expected`` is None unless the model learnt from a file, whose cells were parsed."""
        self.estimator_, self.rule_, self._inputs = estimator, rule, inputs
        self._classes, self._response, self._recorded = classes, response, expected
        self.classes_ = np.arange(len(rule._outputs)) if classes is None else classes
        if inputs.width is not None:
            self.n_features_in_ = inputs.width
        if inputs.names is not None:
            self.feature_names_in_ = np.array(inputs.names, dtype=object)
        self._encoder: Encoder | None = estimator.encoder if isinstance(estimator, Blend) else None
        self._features = list(inputs.names or map(unnamed, range(inputs.width or 0)))
        self._expected, self._kinds, self._terms = self._described()

    def save(self, path: PathLike) -> None:
        """Write the model again, in the newest format.

        Parameters
        ----------
        path : str or path
        """
        parts = self._inputs, self._classes, self._response, self._recorded
        write_model(ModelContents(self.estimator_, self.rule_, *parts), path)

    def __getattribute__(self, name: str) -> Any:
        # scikit-learn's scorers ask whether a model has probabilities before they ask for them.
        if name in ("predict_proba", "predict_log_proba"):
            self.estimator_.predict_proba  # noqa: B018
        return super().__getattribute__(name)

    def __repr__(self) -> str:
        return f"SavedModel({self.estimator_!r})\n{self.rule_}"

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(multi_label=True),
            input_tags=InputTags(sparse=True, allow_nan=True, string=True),
        )

    def _equation(self, inferred: Unpenalised | None = None, confidence: float = 0.95) -> Equation:
        dates = [name for name, kind in self._kinds.items() if kind.dates] + self._inputs.dates
        return equation_of(
            self.estimator_, self._features, dates, self.rule_.positive, inferred, confidence
        )

    def _scored(self, table: Table, names: Sequence[str]) -> Table:
        """The table, with the scores as further columns."""
        return ScoredTable(table, self, list(names))

    def _described(self) -> tuple[dict[str, FeatureSummary], dict[str, Kind], dict[str, set[str]]]:
        """What each feature was like, how each number is read, and each text's known values."""
        names, encoder = self._features, self._encoder
        if encoder is None:
            types = zip(names, self._inputs.types or ["float64"] * len(names), strict=True)
            typed = {n: Kind(t[:4] == "date") for n, t in types if t != TEXT}
            return {}, typed, {}
        expected = {**expected_of(encoder, names), **(self._recorded or {})}
        terms = zip(encoder.texts, encoder.vocabularies, strict=True)
        kinds = {names[at]: expected[names[at]].kind for at in encoder.numbers}
        return expected, kinds, {names[at]: set(known) - {""} for at, known in terms}

    def _checked(self, X: Any) -> Any:
        inputs = self._inputs
        if self._encoder is None and inputs.is_own_frame(X):
            inputs.check_all_in(list(getattr(X, "column_names", X.columns)))
            return X[self._features] if inputs.library == "pandas" else X.select(self._features)
        if (columns := inputs.found_in(X)) is not None:
            if self._encoder is None:
                return inputs.as_fitted(columns)
            return ByColumn(columns if self._recorded is None else self._parsed(columns))
        if isinstance(X, Mapping):
            raise InputError("This model was fitted on columns with no names. Give it an array.")
        X = indexable(X)
        if inputs.width is not None:
            check_not_one_row(X, inputs.width)
            shape = X.shape if hasattr(X, "shape") else np.array(X, dtype=object).shape
            if shape[1:2] != (inputs.width,):
                wanted = counted(inputs.width, "feature")
                raise InputError(f"X has the shape {shape}. Give {wanted} per row, in their order.")
        return X

    def _parsed(self, columns: Sequence[Array]) -> list[Any]:
        """Read text as the file that the model learnt from was read, and as `apply` reads it."""
        parsed: dict[str, Any] = dict(zip(self._features, columns, strict=True))
        texts = {}
        for name, cells in parsed.items():
            if name in self._terms:
                known = self._terms[name]
                blank = [_means_missing(cell, known) for cell in cells.tolist()]
                parsed[name] = np.where(blank, np.array(None), cells.astype(object))
            elif name in self._kinds:
                plain = "M" if self._kinds[name].dates else "biufM"
                if cells.dtype.kind not in plain:
                    texts[name] = cells
        if texts:
            parsed |= zip(texts, TextColumns(texts).read(self._kinds), strict=True)
        return list(parsed.values())


def _means_missing(cell: Any, known: set[str]) -> bool:
    return isinstance(cell, str) and cell.strip() not in known and cell.strip().lower() in MISSING


class ScoredTable(Table):
    """A table with a model's scores as further columns."""

    def __init__(self, base: Table, model: SavedModel, scores: Sequence[str]) -> None:
        self.most_columns = base.most_columns + len(scores)
        super().__init__(base.name, [*base.columns, *scores], base.options)
        self.base, self.model, self.scores = base, model, scores
        self.decimal, self.guesses, self.headless = base.decimal, base.guesses, base.headless
        self.declare_as(base)
        self.remarks, names, encoder = base.remarks, model._features, model._encoder
        if not names:
            raise InputError("This model was not fitted on a table. Use it from Python.")
        sparse = not model._terms and model._inputs.library is None
        self.features = FeatureReader(base, names, model._kinds, model._terms, sparse=sparse)
        self.drift = None if encoder is None else DriftCounter(encoder, names, model._expected)

    def read(self, frame: pl.DataFrame, start: int) -> Any:
        """The features of some rows, which are checked for drift in the first pass over them."""
        features = self.features.read(frame, start)
        if not isinstance(features, pl.DataFrame):
            return features
        if self.drift is None:
            return self.model._inputs.as_fitted([column.to_numpy() for column in features])
        if start >= self.drift.rows:
            self.drift.add(features)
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
        drift = self.drift.notes() if self.drift else ()
        return (*self.base.notes(), *self.model._notes, *drift)

    def are_copies(self, places: Sequence[int]) -> bool:
        return max(places) < len(self.base.columns) and self.base.are_copies(places)

    def locate(self, row: int) -> str:
        return self.base.locate(row)
