"""What a reader of a threshold's figures must not miss."""

import numpy as np

from phicut._data.sample import Sample
from phicut._errors import counted, warn
from phicut._messages import Message, quoted
from phicut._report import phrases
from phicut._results.labelling import warnings_of
from phicut._results.suspicions import input_warnings
from phicut._search.cells import Cells, runs_backwards
from phicut._stats.design import StudyDesign
from phicut._stats.intervals import ModelOptions, Posterior
from phicut._stats.options import Options
from phicut.metrics._catalog import title_of
from phicut.metrics._constraints import parse_with_labels
from phicut.metrics._counts import Counts, at_prevalence
from phicut.metrics._multiclass import binary_metric, rewards_mistakes

FEWEST_ROWS = 25  # of each class: the intervals are measured to hold from there
HANDFUL = 10  # rows, of which a share is known only to about 0.3 either way
_FEW_GROUPS = 10  # fewer are more likely sexes or sites than patients


def worse_than_chance(options: Options, whose: str = "") -> tuple[str, ...]:
    """What to say instead of doubting the direction, if the scores are a fitted model's own."""
    if not isinstance(options, ModelOptions) or options.direction != "higher":
        return ()
    return (
        f"The model does worse than chance{whose} on the held-out rows, so it has learnt nothing "
        "that holds there. Give it better features, or more rows.",
    )


def direction_warnings(sample: Sample, options: Options) -> tuple[str, ...]:
    direction, *others = options.goal.directions
    if others or not runs_backwards(sample.source.survey, direction):
        return ()
    if told := worse_than_chance(options):
        return warn(*told)
    template = (
        "The positives tend to have {0} scores, but the rule flags {1} ones. "
        "Check the positive class, or use {direction:{0!r}}."
    )
    return warn(Message(template, "lower" if direction == "higher" else "higher", direction))


def size_warnings(sample: Sample) -> tuple[str, ...]:
    sizes, design = sample.sizes, sample.design
    scarce = int(sizes.argmin())
    if sizes[scarce] >= FEWEST_ROWS - 0.5:
        return ()
    label = (sample.rule_template.negative, sample.rule_template.positive)[scarce]
    noun, labels = sample.row_noun, sample.label_counts
    if not sizes[scarce]:
        return (
            f"No {noun} is of the class {quoted(label)}, so the figures that need one are n/a.",
        )
    size = f"is worth only {counted(round(sizes[scarce]), 'independent row')}"
    if labels is not None and labels.estimated:
        seen = (labels.labelled - labels.positives, labels.positives)[scarce]
        rows = counted(seen, noun)
        size = f"has only {rows}" if seen < FEWEST_ROWS else f"has {rows} but {size}"
    elif design.groups is None and design.weights is None:
        size = f"has only {counted(round(sizes[scarce]), 'row')}"
    return (
        f"The class {quoted(label)} {size}, too few to say much. "
        f"Even the intervals may be too narrow; {FEWEST_ROWS} or more of each class are needed.",
    )


def cost_warnings(options: Options) -> tuple[str, ...]:
    if not rewards_mistakes(options.metric_used):
        return ()
    return (
        "By this metric, a mistake costs less than the right decision, so the best rule seeks "
        "mistakes. A negative cost counts as a benefit. If a loss is meant, give its size.",
    )


def design_warnings(design: StudyDesign, options: Options) -> tuple[str, ...]:
    """Those that hold for any kind of rule on these rows."""
    told: tuple[str, ...] = getattr(options.prevalence, "warnings", ())
    told += cost_warnings(options)
    if design.n_groups is None or design.n_groups >= _FEW_GROUPS:
        return told
    template = (
        "There are only {} groups, too few to resample. {groups!s} names each row's patient or "
        "customer; for the figures of each sex, site or market, use {by}."
    )
    return (Message(template, design.n_groups), *told)


def sample_warnings(sample: Sample, options: Options) -> tuple[str, ...]:
    doubts = warnings_of(sample.label_counts) + input_warnings(sample, options)
    return doubts + size_warnings(sample) + design_warnings(sample.design, options)


def handful_warnings(rows: Counts, noun: str = "row") -> tuple[str, ...]:
    """``rows`` are the numbers of rows behind the four counts."""
    sides = {"flags": rows.tp + rows.fp, "passes": rows.fn + rows.tn}
    verb = min(sides, key=sides.__getitem__)
    if not 0 < sides[verb] < HANDFUL:
        return ()
    rate = "precision" if verb == "flags" else "NPV"
    few = counted(max(round(sides[verb]), 1), noun)
    return (
        f"The rule {verb} only {few} here, so its {rate} rests on a handful and may be far off on "
        "new rows.",
    )


def lift_warnings(options: Options) -> tuple[str, ...]:
    """For a tuning. A budget does not help, since it only keeps the rule from flagging more."""
    limits = parse_with_labels(options.constraints)
    only_budgets = all(c.side < 0 and c.metric.name in ("flag_rate", "fpr") for c in limits)
    if binary_metric(options.metric_used).name != "lift" or not only_budgets:
        return ()
    return (
        "Lift is greatest for the first few rows, so this rule may flag very few. For the best "
        "lift within a budget, tune for recall under it. Or set a floor, as in 'flag_rate>=0.01'.",
    )


def one_side_warnings(rows: Counts, cells: Cells) -> tuple[str, ...]:
    """For rows of both classes that all lie on one side of the cut."""
    which, lacking = ("every", "passes") if rows.tp + rows.fp else ("no", "flags")
    low, high = (phrases.figure(float(end)) for end in (cells.low[0], cells.high[-1]))
    span = "" if low == high else f", which run from {low} to {high}"
    template = (
        "The rule flags {} row here, so the figures that need rows which it {} are n/a. If the "
        "rule picked these rows, as for a review, label a random sample of the rest, and give all "
        "the rows with {partial_labels:True}. Otherwise check the unit of the scores{}."
    )
    return (Message(template, which, lacking, span),)


def trivial_warnings(
    counts: Counts, posterior: Posterior | None, options: Options
) -> tuple[str, ...]:
    """Where these rows do not show the rule to beat flagging every row, or none."""
    goal, found = options.goal, []
    draws = at_prevalence(counts, goal.prevalence) if posterior is None else posterior.draws
    for side, alike in (("every row", _flag_all), ("no row", _flag_none)):
        if not goal.feasible(alike(counts)):
            continue
        with np.errstate(invalid="ignore"):
            gains = goal.sign * (goal.metric(*draws) - goal.metric(*alike(draws)))
        if np.mean(gains <= 0) > 1 - options.confidence:
            found.append((goal.sign * float(goal.value(alike(counts))), side))
    if not found:
        return ()
    best = max(found)[0]
    sides = " or ".join(side for merit, side in found if merit == best)
    own = goal.value(counts if posterior is None else posterior.expected)
    return (
        f"Flagging {sides} does about as well as this rule: {title_of(goal.metric.name)} is "
        f"{phrases.figure(goal.sign * best + 0.0)} against {phrases.figure(float(own))}, and these "
        "rows do not show the rule to be better.",
    )


def _flag_all(counts: Counts) -> Counts:
    return Counts(counts.tp + counts.fn, counts.fp + counts.tn, 0 * counts.fn, 0 * counts.tn)


def _flag_none(counts: Counts) -> Counts:
    return Counts(0 * counts.tp, 0 * counts.fp, counts.tp + counts.fn, counts.fp + counts.tn)
