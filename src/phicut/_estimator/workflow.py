"""Fitting a model on a table's columns: what ``phicut fit`` does."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from phicut._arrays import Array
from phicut._data.audit import MAX_CLASSES, inspect
from phicut._data.cells.columns import group_cells, tidied
from phicut._data.cells.features import read_features
from phicut._data.cells.numbers import MOSTLY
from phicut._data.faults import more_classes, raise_faults, two_classes
from phicut._data.labelling import labelling_of
from phicut._data.matrix import Matrix, labelled, with_classes
from phicut._data.reader import read_rows
from phicut._data.request import Columns
from phicut._data.rows import Rows, coded
from phicut._data.status import status_classes
from phicut._data.table import Table
from phicut._errors import InputError, counted, refusal, refuse_options
from phicut._estimator import forward
from phicut._estimator.auto.encoding import Encoder
from phicut._estimator.classifier import NOT_ITS_OPTIONS, PlugInClassifier
from phicut._estimator.decisions import positive_index, rule_input
from phicut._estimator.expectations import FeatureSummary, expectations
from phicut._estimator.facts import Filled, ModelFacts
from phicut._estimator.folds import take_rows
from phicut._estimator.follow_up import TrainingFollowUp
from phicut._estimator.follow_up_leaks import check_calendar, check_features
from phicut._estimator.importance import importances
from phicut._estimator.inputs import Inputs
from phicut._estimator.leakage import copied_rows_warnings, leakage_warnings
from phicut._estimator.members import UNLABELLED, CrossValidation
from phicut._estimator.panel.equation import why_no_equation
from phicut._estimator.repeats import Repeats, find_repeats
from phicut._estimator.saved import SavedModel, ScoredTable
from phicut._evaluate import evaluate_columns
from phicut._label_sets import LabelSet, merged_labels
from phicut._labels import Label, from_text, label_array
from phicut._messages import Message, option
from phicut._monitor.prevalence import estimate_prevalence
from phicut._monitor.result import PrevalenceEstimate
from phicut._results.remembering import follow_up_of, rows_digest
from phicut._rules.base import remembering, renamed
from phicut._stats.options import Options


class FitRequest(NamedTuple):
    """What to learn from. ``columns.scores`` names the features, and ``labels`` is a list."""

    table: Table
    columns: Columns
    categories: Collection[str]
    model: str
    cv: float | None
    field: Table | None  # unlabelled rows, to estimate the prevalence from
    time: str | None = None  # the column to validate forward in
    ignored: Sequence[str] = ()


class HeldOut(NamedTuple):
    """The scores that the rule was tuned on, placed by the table's rows."""

    scores: Array  # a column for each that the rule reads, with NaN where a row has none
    untested: int  # rows that were learnt from and never held out


class FitOutcome(NamedTuple):
    model: SavedModel
    tuning: Any
    facts: ModelFacts
    told: tuple[str, ...]  # the warnings that were given before the long work
    held_out: HeldOut


def fit_table(request: FitRequest, options: Options, tell: Callable[..., None]) -> FitOutcome:
    """Read, learn and tune. ``tell`` is given what the user should hear along the way."""
    table, columns, categories, _, _, field, time, ignored = request
    features, labels = columns.scores, columns.labels
    if not features:
        raise InputError(f"{table.name} has no column left to learn from. Give some features.")
    if "follow_up" in columns.extra_columns:
        _check_follow_up_request(request)
    X, kinds = read_features(table, features, categories)
    times, placed = None, np.zeros((X.shape[0], len(labels)))
    if time is not None:
        refuse_options(option("time"), guarantee=options.guarantee)
        times = forward.Times.read(table, time)
        times.check_complete(table)
        placed += 0 * times.values[:, None]  # so that a row with no time is dropped, and counted
    rows = read_rows(columns._replace(scores=None), table, options.pos_label, options=options)
    rows, follow_up = replace(rows, scores=placed.T), None
    if options.horizon is None:
        checked, y, positive = (_one_label if len(labels) == 1 else _several_labels)(rows, options)
    else:
        checked, follow_up = _followed_up(rows, options)
        y, positive = follow_up.classes[follow_up.event.astype(np.intp)], follow_up.classes[1]
        positive = options.pos_label if isinstance(options.pos_label, LabelSet) else positive
    if checked.dropped and len(labels) == 1:
        _remark_dropped_classes(table, rows, checked.kept)
    if field is not None:
        several = len(labels) > 1 or len(checked.classes[0]) > 2
        refuse_options("several classes or labels", prevalence_from=several)
    X, times = take_rows(X, checked.kept), times and times.of_rows(checked.kept)
    if times is not None and not times.column.holds_dates:
        check_calendar(times.column.name, times.values, np.asarray(y), positive)
    if follow_up is not None:
        check_features(X, features, follow_up)
    groups, repeats = checked.design.groups, None
    suspect = _repeats(request, X, checked.kept, np.asarray(y))
    if groups is not None:
        if suspect is not None and time is None and suspect.is_split_by(groups):
            remedy = (
                "The given groups split its rows, so a model would be tested on those that it has "
                "learnt from. Give this column as {groups}, or if it is a category, as {category}."
            )
            raise refusal(suspect.cause, remedy)
    elif suspect is not None and suspect.is_sure:
        repeats, groups = suspect, suspect.groups
        if repeats.is_identifier and repeats.name in features:
            X = X.drop(X.columns[features.index(repeats.name)])
            features = [name for name in features if name != repeats.name]
        _check_groups(repeats, features, time, options)
        table.remark(_groups_remark(repeats))
    fitted = _classifier(request, replace(options, pos_label=positive), times, np.asarray(y))
    fitted._follow_up = follow_up
    labelled_as = np.asarray(y) if follow_up is None else np.c_[follow_up.event, checked.truth]
    warnings = tuple(leakage_warnings(X, features, labelled_as, grouped=groups is not None))
    if groups is None:
        warnings += (*_possible_groups_warning(suspect), *copied_rows_warnings(X, np.asarray(y)))
    size = f"{counted(len(y), 'row')} and {counted(len(features), 'feature')}"
    tell(*table.notes(), f"Learning from {size}.", *(Message("Warning: {}", w) for w in warnings))

    weights = None if columns.weights is None else checked.mass
    folds = fitted._cross_validate(_with_categories(X), y, weights, None, {"groups": groups})
    assert folds is not None
    blend, expected = fitted.estimator_, expectations(X, fitted.estimator_.encoder, features, kinds)

    def with_rule(rule: Any) -> SavedModel:
        inputs = Inputs(features, len(features))
        return SavedModel(blend, rule, inputs, fitted._classes, expected=expected)

    if field is not None:
        prevalence, notes = _field_prevalence(fitted, folds, with_rule(None), field)
        tell(*notes, *prevalence._summary())
        fitted.set_params(prevalence=prevalence)
    fitted._choose_rule()
    dated = [*(name for name, kind in kinds.items() if kind.dates), *ignored]
    if times or follow_up:  # the latest rows of a follow-up have not reached the horizon
        dated = []
    dates = [each.of_rows(checked.kept) for each in forward.date_columns(table, dated)]
    later = *fitted.tuning_.warnings, *forward.drift_warnings(fitted, folds, dates)

    scores = fitted.rule_._needs.score_names("score")  # the columns that `apply` adds
    outcomes = checked.classes if len(labels) > 1 else ()
    rule = renamed(fitted.rule_, outcomes, scores=scores, labels=labels)
    # The estimator was given the follow-up as an array, and the statuses as two classes.
    aim = replace(rule.tuned_for, **follow_up_of(columns, options))
    if rule._task == "binary":
        aim = replace(aim, rows_digest=_own_rows_digest(with_rule(rule), request, options))
    rule = remembering(rule, aim, rule._reference)
    saved, no_equation = with_rule(rule), why_no_equation(blend)
    facts = ModelFacts(
        n_rows=len(folds.rows.y),
        n_features=len(features),
        shares=blend.mix.shares,
        n_splits=len(folds.splits),
        importance=importances(folds, features, fitted._options(), follow_up),
        time=times and times.column.name,
        steps=() if times is None else forward.steps_of(fitted, folds, times),
        filled=_filled(X, blend.encoder, features, expected),
        found_groups=repeats and repeats.name,
        n_censored=0 if follow_up is None else int(follow_up.censored.sum()),
        features=tuple(features),
        _equation=None if no_equation else fitted._equation_as(saved),
        _no_equation=no_equation if request.model == "logistic" else None,
    )
    provenance = fitted.tuning_._provenance._replace(dropped=table.dropped, model=facts)
    tuning = replace(fitted.tuning_, rule=rule, warnings=warnings + later, _provenance=provenance)
    placed = np.full((len(placed), len(scores)), np.nan)
    placed[checked.kept] = fitted.held_out_scores_.reshape(len(y), -1)
    held_out = HeldOut(placed, len(y) - len(fitted._held_out.y))
    return FitOutcome(saved, tuning, facts, warnings, held_out)


def _own_rows_digest(model: SavedModel, request: FitRequest, options: Options) -> str | None:
    """What `evaluate` will see of the rows that it learnt from, which is not the folds' scores."""
    scores = model.rule_._needs.score_names("\0score")
    columns = request.columns._replace(labels=request.columns.labels[0], scores=scores[0])
    plain = Options(
        n_resamples=0,
        weight_kind=options.weight_kind,
        horizon=options.horizon,
        censored=options.censored,
    )
    table = model._scored(request.table, scores)
    try:
        return rows_digest(evaluate_columns(model.rule_, columns, table, plain))
    except InputError:  # then `evaluate` refuses these rows anyway
        return None


def _check_follow_up_request(request: FitRequest) -> None:
    refuse_options("several labels", follow_up=len(request.columns.labels) > 1)
    # Going forward, a model would learn outcomes that came after the start of its test rows.
    refuse_options(option("follow_up"), time=request.time, prevalence_from=request.field)
    if request.model != "logistic":
        template = "The model {!r} cannot learn from {follow_up}. Give {model:logistic}."
        raise InputError(Message(template, request.model))


def _repeats(request: FitRequest, X: Any, kept: Array, y: Array) -> Repeats | None:
    """Among the features and the ignored columns, except those that are said to be categories."""
    table, features = request.table, request.columns.scores
    if not isinstance(X, pl.DataFrame):
        return None
    cells = dict(zip(features, X, strict=True))
    for name in request.ignored:
        try:
            cells[name] = tidied(table, group_cells(table.whole([name]), name))[kept]
        except InputError:  # a column that was left out need not be sound
            continue
        if cells[name].dtype == pl.String:
            numbers = cells[name].str.replace(",", ".").cast(pl.Float64, strict=False)
            if numbers.n_unique() >= MOSTLY * cells[name].n_unique():
                cells[name] = numbers
    labels = y if y.ndim == 1 else np.nan_to_num(y, nan=UNLABELLED)
    return find_repeats(cells, labels, request.ignored, request.categories)


def _check_groups(
    repeats: Repeats, features: Sequence[str], time: str | None, options: Options
) -> None:
    """Stop where it is not enough to keep the groups whole."""
    if not features:
        remedy = "No other column is left to learn from. Give some features."
    elif options.guarantee:
        remedy = (
            "Such rows are not independent, so no guarantee can be given. Keep one row of each, "
            "or give the column as {groups} and drop {guarantee:True}."
        )
    elif time is not None:
        remedy = (
            "Going forward in time, a model would be tested on those that it has learnt from. To "
            "measure it on new ones, give the column as {groups} and drop {time}. If the same "
            "ones will return, give both."
        )
    else:
        return
    raise refusal(repeats.cause, remedy + " If the column is a category, say so with {category}.")


def _possible_groups_warning(suspect: Repeats | None) -> list[str]:
    template = "{} If it names patients or the like, give it as {groups}, and else as {category}."
    return [] if suspect is None else [Message(template, suspect.cause)]


def _groups_remark(repeats: Repeats) -> str:
    template = (
        "{} It was taken to name groups ({groups}){}, so the figures are for new ones. If new "
        "rows will have these same values, say so with {category}."
    )
    return Message(template, repeats.cause, " and is no feature" if repeats.is_identifier else "")


def _filled(
    X: Any, encoder: Encoder, names: Sequence[str], expected: Mapping[str, FeatureSummary]
) -> tuple[Filled, ...]:
    """The features with gaps, and what the model saw in their place."""
    medians, found = dict(zip(encoder.numbers, encoder.fills, strict=True)), []
    if isinstance(X, pl.DataFrame):
        gaps = [(c.fill_nan(None) if c.dtype.is_float() else c).null_count() for c in X]
    else:
        gaps = np.bincount(X.tocoo().col, np.isnan(X.tocoo().data)).astype(int).tolist()
    for at in np.flatnonzero(gaps).tolist():
        name, value = names[at], medians.get(at)
        if at in encoder.texts:
            own = "" in encoder.vocabularies[encoder.texts.index(at)]
            found.append(Filled(name, gaps[at], "own_category" if own else "other_category", None))
        elif value is None:
            found.append(Filled(name, gaps[at], "left_out", None))
        elif name not in expected:
            found.append(Filled(name, gaps[at], "zero", value))
        else:
            shown = expected[name].shown(value) if expected[name].dates else value
            found.append(Filled(name, gaps[at], "median", shown))
    return tuple(found)


def _classifier(
    request: FitRequest, options: Options, times: forward.Times | None, y: Array
) -> PlugInClassifier:
    cv: Any = (0.3 if options.guarantee else 5) if request.cv is None else request.cv
    cv = int(cv) if cv % 1 == 0 else cv
    if times is not None:
        cv = forward.forward_splits(times, y, cv)
    keywords = options.keywords(*NOT_ITS_OPTIONS)
    return PlugInClassifier(request.model, cv=cv, **keywords)


def _with_categories(X: Any) -> Any:
    """Mark the text as categories, so that the encoder does not decide its kind again."""
    return X.cast({pl.String: pl.Categorical}) if isinstance(X, pl.DataFrame) else X


def _several_labels(rows: Rows, options: Options) -> tuple[Matrix, Any, Label]:
    checked, names = labelled(rows, options.design), list(map(str, rows.origin.label_columns))
    y = np.where(checked.labelled, checked.truth, np.nan)
    return checked, pl.DataFrame(y, names, orient="row"), None


def _remark_dropped_classes(table: Table, rows: Rows, kept: Array) -> None:
    lost = np.ones(len(rows), bool) if rows.weights is None else rows.weights != 0
    lost[kept] = False
    codes, values, blanks = coded(rows.labels[0])
    sizes = Counter(values[code] for code in codes[lost].tolist() if code not in blanks)
    if sizes:
        each = ", ".join(
            f"{n:,} of the class {from_text(str(own))!r}" for own, n in sizes.most_common()
        )
        table.remark(f"The rows that were dropped include {each}.")


def _one_label(rows: Rows, options: Options) -> tuple[Matrix, Array, Label]:
    """The rows, their labels as scikit-learn takes them, and the positive one."""
    inspected, origin = inspect(rows), rows.origin
    audit = inspected.audit
    raise_faults(audit, origin)
    classes, positive = [seen.label for seen in audit.labels.values()], origin.policy.pos_label
    if isinstance(positive, LabelSet):
        pair = two_classes(audit, origin)[0], positive
        checked = with_classes(rows, options.design, classes, inspected)
        y = merged_labels(label_array(classes), pair)[checked.truth]
        return checked._replace(classes=[pair], truth=(y == positive).astype(np.intp)), y, positive
    if len(classes) <= 2:
        positive = two_classes(audit, origin)[1]
    elif len(classes) > min(MAX_CLASSES, max(len(rows) / 2, 3)):
        template = "{} has {:,} different values or more, so it is no class. Give another {label}."
        raise InputError(Message(template, origin.called("labels"), len(classes)))
    else:
        try:
            options.check_tuning("multiclass")
        except InputError as error:
            told = Message("{} {}", error.args[0], more_classes(audit, origin))
            raise InputError(told) from None
    checked = with_classes(rows, options.design, classes, inspected)
    if {type(label) for label in classes} not in ({int}, {bool}):
        classes, positive = list(map(str, classes)), None if positive is None else str(positive)
    return checked, label_array(classes)[checked.truth], positive


def _followed_up(rows: Rows, options: Options) -> tuple[Matrix, TrainingFollowUp]:
    """The rows with their statuses, and which had the event by the horizon."""
    sound, audit, _ = inspected = inspect(rows)
    classes: Sequence[Any] = status_classes(audit, rows.origin)
    statuses = [seen.label for seen in audit.labels.values()]
    checked = with_classes(rows, options.design, statuses, inspected)
    labelling = labelling_of(sound, checked.design)
    assert labelling is not None
    classes = [int(c) if isinstance(c, float) and c.is_integer() else c for c in classes]
    if {type(label) for label in classes} not in ({int}, {bool}):
        classes = list(map(str, classes))
    times = checked.extra_columns["follow_up"]
    return checked, TrainingFollowUp(
        times, labelling.positive, options.horizon, label_array(classes)
    )


def _field_prevalence(
    fitted: PlugInClassifier, folds: CrossValidation, model: SavedModel, table: Table
) -> tuple[PrevalenceEstimate, tuple[str, ...]]:
    """Estimate it from the held-out scores, and the model's scores of unlabelled rows."""
    _, y, weights, _ = fitted._held_out
    positive = fitted.classes_[positive_index(fitted.classes_, fitted.pos_label)]
    scored, new = ScoredTable(table, model, []), []
    for start, frame in table.numbered(scored.features.columns):
        features = scored.read(frame, start)
        # The held-out scores are the folds' models', so those take turns.
        for turn, fold in enumerate(folds.models[: frame.height]):
            found = fold.predict_proba(features[turn :: len(folds.models)])
            new += rule_input(found, positive, fitted.classes_).tolist()
    shared: Any = {"weight_kind": fitted.weight_kind, "confidence": fitted.confidence}
    seen = rule_input(folds.scores, positive, fitted.classes_)
    estimate = estimate_prevalence(
        y, seen, new, sample_weight=weights, pos_label=positive, **shared
    )
    return estimate, scored.notes()
