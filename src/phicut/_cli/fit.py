"""``phicut fit``."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from phicut._cli import choosing
from phicut._cli.console import tell
from phicut._cli.options import (
    LABEL,
    File,
    FollowUpFlags,
    InputFlags,
    OutputFlags,
    TuningFlags,
    option,
)
from phicut._cli.outputs import check_outputs
from phicut._data.overlooked import check_follow_up
from phicut._data.request import Columns
from phicut._errors import InputError, listed
from phicut._files import FileKind

if TYPE_CHECKING:
    from phicut._data.table import Table


def fit(
    file: File,
    *,
    label: list[str] | None = LABEL,
    out: Path = option("--out FILE", "Save the model, such as model.skops.", ...),
    scores_out: Path | None = option(
        "--scores-out FILE",
        "Write the rows with their held-out scores, for tune, triage or compare.",
    ),
    model: str = option(
        "--model NAME", "auto, which blends logistic, forest, boosting and svm.", "auto"
    ),
    feature: list[str] | None = option(
        "--feature COLUMN", "Learn from this column. May be repeated. By default, all the others."
    ),
    ignore: list[str] | None = option("--ignore COLUMN", "Not a feature. May be repeated."),
    category: list[str] | None = option("--category COLUMN", "Holds codes. May be repeated."),
    cv: float | None = option("--cv N", "Folds (5), or a share held out (0.3 with --guarantee)."),
    time: str | None = option(
        "--time COLUMN", "The date of each row. Validate on later rows, then learn from all."
    ),
    measuring: FollowUpFlags,
    cutting: TuningFlags,
    showing: OutputFlags,
    reading: InputFlags,
) -> None:
    """Learn a model from a table's other columns, and tune its rule on held-out scores.

    \b
    Examples:
      phicut fit compounds.csv --label active --ignore compound_id --out model.skops
      phicut fit ward.csv --label sepsis --feature crp --feature age --model logistic --out m.skops
      phicut fit claims.parquet --label fraud --group customer --model boosting --out model.skops
      phicut fit claims.parquet --label fraud --time reported --out model.skops
      phicut fit claims.parquet --label fraud --out model.skops --scores-out scored.parquet
      phicut fit icu.csv --label died --follow-up days --horizon 90 --model logistic --out m.skops
    """
    outputs: dict[FileKind, Path | None] = {
        "model": out,
        "table": scores_out,
        "page": showing.report,
    }
    check_outputs(outputs, [file, cutting.prevalence_from])
    if showing.sql is not None and model != "logistic":
        raise InputError(
            f"--sql cannot write the model {model!r}. Give --model logistic, or leave --sql out: "
            "phicut.load_rule(path).to_sql() gives the rule alone, for the scores that apply adds."
        )
    options = measuring.options(**vars(cutting))
    table = reading.open(file, label)
    time, ignored = time and table.find(time), list(map(table.find, ignore or ()))
    labels = choosing.label_columns(table, label, [*measuring.columns, time])
    taken = [*labels, *measuring.columns, time, *ignored]
    if feature:
        features = _named_features(table, feature, taken)
        ignored += choosing.free(table, [*taken, *features])  # one may yet name the patients
    else:
        features = choosing.feature_columns(table, taken)
    if len(labels) == 1 and measuring.follow_up is None:
        check_follow_up(table, labels[0], [*features, *ignored], options)
    field = None if cutting.prevalence_from is None else reading.open(cutting.prevalence_from)
    from phicut._cli.held_out import ScoresFile
    from phicut._estimator.workflow import FitRequest, fit_table

    columns = table.weighted(Columns(labels, features).adding(**measuring.by_role))
    if table.has_frequencies:
        options = replace(options, weight_kind="frequency")
    categories = set(map(table.find, category or ()))
    request = FitRequest(table, columns, categories, model, cv, field, time, ignored)
    scores = None if scores_out is None else ScoresFile(scores_out, table, columns, options)
    saved, result, facts, told, held_out = fit_table(request, options, tell)
    shares = (f"{name} {share:.0%}" for name, share in facts.shares.items())
    tell(f"The model: {', '.join(shares)}.")
    extra: dict[str, Any] = {"model": facts.to_dict()}
    if showing.sql is not None:
        extra["sql"] = saved.to_sql(dialect=showing.sql)
    failure = None
    if scores is not None:
        scores.columns = columns._replace(groups=columns.groups or facts.found_groups)
        extra["held_out_scores"] = scores.to_dict(saved.rule_, held_out)
    with showing.presenting(result, table.notes(), extra, (*told, *table.notes())):
        saved.save(out)
        if scores is not None:
            try:
                scores.write(saved.rule_, held_out)
            except (InputError, OSError) as error:
                failure = error  # which must not cost the summary and the report of a long fit
    if failure is not None:
        sys.stdout.flush()
        tell(f"The model is saved as {out}, but {scores_out} was not written.")
        raise failure
    if scores is not None:
        tell(*scores.summary(saved.rule_, held_out))


def _named_features(table: "Table", names: list[str], taken: list[str | None]) -> list[str]:
    features, free = list(dict.fromkeys(map(table.find, names))), set(choosing.free(table, taken))
    if clashing := [name for name in features if name not in free]:
        raise InputError(
            f"--feature names {listed(clashing)}, which is ignored or has another role, such as "
            "the label's. Give each column one role."
        )
    return features
