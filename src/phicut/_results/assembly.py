"""From a rule's table of counts and its replicates to a result."""

from dataclasses import fields
from typing import Any, TypeVar

from phicut._data.sample import Sample
from phicut._report.profile import Profile
from phicut._results import cautions, gates, validation
from phicut._results.analysis import Analysis
from phicut._results.metrics import Figures, MeasuredCounts, figures_of, reported_metrics
from phicut._results.provenance import Provenance, sample_provenance
from phicut._results.tuning import InSample, TunedAnalysis
from phicut._results.unknown import unknown_warnings
from phicut._rules.base import Rule
from phicut._stats.auc import Auc
from phicut._stats.distributions import distributions
from phicut._stats.options import Options
from phicut._stats.reliability import Reliability
from phicut.metrics._counts import has_both_classes
from phicut.metrics._rates import PREDICTIVE

AnalysisT = TypeVar("AnalysisT", bound=Analysis)

_WIDEST_AUC = 0.5  # an interval that could hold both a useless score and a perfect one


def assemble(
    kind: type[AnalysisT],
    rule: Rule,
    table: MeasuredCounts,
    sample: Sample,
    options: Options,
    *,
    asked: Options | None = None,
    on_input: tuple[str, ...] = (),
    on_rule: tuple[str, ...] = (),
    **own: Any,
) -> AnalysisT:
    """The tuning or the evaluation of any rule that flags some rows and passes the rest.

    ``options`` has the constraints that bind these rows, and ``asked`` any on segments too. The
    feature adds its warnings on the input and on the rule, and its ``own`` attributes.
    """
    tuned = issubclass(kind, TunedAnalysis)
    if options.guarantee and not tuned:
        table = table._replace(sides=gates.labelled_sides(rule, sample))
    figures = figures_of(table, sample, options, reported_metrics(asked or options), tuned=tuned)
    if "warnings" not in own:
        own["warnings"] = (
            *sample.notes,
            *(() if tuned else figures.failures),
            *on_input,
            *cautions.sample_warnings(sample, options),
            *on_rule,
            *(cautions.lift_warnings(asked or options) if tuned else ()),
            *_table_warnings(table, figures, sample, (asked or options).binding("pooled", "each")),
        )
    shared: dict[str, Any] = {}
    if tuned:
        shared["_can_guarantee"] = not any(sample.obstacles())
    if table.unknown:  # the score's own figures need every row
        own["_profile"] = None
    elif table.cut is not None:
        shared |= score_figures(sample, table, options, tuned=tuned)
        if "_profile" not in own:
            shared["_profile"] = Profile.of(table.cut, sample, options.goal)
    if not tuned and (reason := validation.why_no_figures(table)):
        shared["score_reason"] = reason
    provenance = sample_provenance(sample, options, rule, table.rows)
    metric = options.goal.metric.name
    return result_of(kind, rule, metric, figures, provenance, options, **shared | own)


def result_of(
    kind: type[AnalysisT],
    rule: Rule,
    metric: str,
    figures: Figures,
    provenance: Provenance,
    options: Options,
    **own: Any,
) -> AnalysisT:
    """The last step of `assemble`, for a rule whose figures come from several tables too.

    Of the attributes that results share, it gets those that its class declares.
    """
    value = figures.metrics[metric]
    shared = {
        "rule": rule,
        "metric": metric,
        "value": value,
        "estimate": (figures.estimates or {}).get(metric),
        "interval": (figures.intervals or {}).get(metric),
        "counts": figures.counts,
        "metrics": figures.metrics,
        "estimates": figures.estimates,
        "intervals": figures.intervals,
        "in_sample": InSample(value, figures.counts, figures.metrics, None),
        "chances": figures.chances,
        "bounds": figures.bounds,
        "passed": figures.passed,
        "constraints": options.constraints,
        "guarantee": options.guarantee,
        "method": options.method_used,
        "step": options.step,
        "capacity": options.capacity,
        "confidence": options.confidence,
        "interval_kind": options.interval or "bootstrap",
        "prevalence": provenance.prevalence,
        "prevalence_interval": provenance.prevalence_interval,
        "segments": None,
        "gaps": None,
        "_provenance": provenance,
        "_unmeasurable": figures.unmeasurable,
    }
    declared = {field.name: shared[field.name] for field in fields(kind) if field.name in shared}
    return kind(**declared | own)


def _table_warnings(
    table: MeasuredCounts, figures: Figures, sample: Sample, options: Options
) -> tuple[str, ...]:
    if table.unknown:
        return unknown_warnings(sample)
    handful = cautions.handful_warnings(table.rows, sample.row_noun)
    if table.constant or not has_both_classes(table.counts):
        return handful
    if figures.unmeasurable.keys() - PREDICTIVE:
        return cautions.one_side_warnings(table.rows, sample.source.survey)
    if options.capacity is not None:  # which rules out flagging every row
        return handful
    return cautions.trivial_warnings(table.counts, table.posterior, options) + handful


def score_figures(
    sample: Sample, table: MeasuredCounts, options: Options, *, tuned: bool
) -> dict[str, Any]:
    """The AUC and the calibration, by the names that results give them."""
    cut = table.cut
    assert cut is not None
    classes = distributions(sample, cut.cells)
    auc = Auc.of(classes, cut.direction)
    value, interval, error = auc.reported(sample, cut.cells, options.confidence)
    if sample.design.is_aimed and interval and interval[1] - interval[0] >= _WIDEST_AUC:
        # The calibration rests on the same few labels.
        return validation.no_auc(None if tuned else validation.FAR_FROM_THE_CUT)
    if not tuned and table.whole is not None and validation.fewest(table) < 2:
        return validation.no_auc("one of the classes has a single row")
    found = {"auc": value, "auc_interval": interval, "auc_error": error}
    if cut.direction == "lower" or sample.source.dtype.kind != "f":
        return found
    if (fit := Reliability.of(classes, options.goal.prevalence)) is None:
        return found
    if tuned:
        return found | fit.figures()
    return found | validation.calibration_figures(fit, sample, table, options.confidence)
