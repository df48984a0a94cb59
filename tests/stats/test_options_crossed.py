"""Every task, crossed with its options.

A combination is refused for a reason that the docs give, in that reason's own words. Any other
gives the figure that its rule's own decisions give.
"""

import inspect
import itertools
import os
import random
import re
import shlex
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from engine_checks import differences
from oracle import REFERENCES
from scipy.special import softmax

import phicut
from phicut._cli.console import as_flag
from phicut._data import sources

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RNG = np.random.default_rng(0)
CLASS = RNG.choice(3, 750, p=[0.5, 0.3, 0.2])
SCORES = softmax(RNG.normal(size=(750, 3)) + 2.5 * np.eye(3)[CLASS], axis=1)
FRAME = pl.DataFrame(SCORES, ["p0", "p1", "p2"]).with_columns(
    rest=1 - SCORES[:, 1],
    rival=RNG.normal(CLASS == 1),
    kind=CLASS,
    y1=(CLASS == 1).astype(int),
    y2=(CLASS == 2).astype(int),
    site=pl.Series(RNG.choice(["a", "b"], 750)),
    amount=RNG.integers(1, 9, 750),
    w=RNG.integers(0, 4, 750),
    g=CLASS * 1000 + np.arange(750) // 12,
)
RULE = phicut.ThresholdRule(0.4)
PLAIN, EACH, GAP = "recall>=0.7", "each:recall>=0.7", "gap:recall<=0.2"
VALUES = {
    "metric": ["mcc", "f1", "kappa"],
    "method": ["exact", "smooth", "bagged"],
    "direction": ["higher", "lower", "auto"],
    "sample_weight": ["w"],
    "weight_kind": ["frequency"],
    "groups": ["g"],
    "constraints": [PLAIN, EACH, GAP],
    "guarantee": [True],
    "prevalence": [0.1],
    "average": ["micro"],
    "step": [0.05],
    "by": ["site"],
    "costs": [{"fp": 2, "fn": "amount"}],
    "interval": ["wilson", "exact"],
}
ROWS = {"sample_weight", "weight_kind", "groups", "metric"}
FIELD = ROWS | {"guarantee", "prevalence"}
TUNING = FIELD | {"constraints", "method", "direction"}
# Each task's function, its labels and scores, and the options that are crossed.
TASKS = {
    "binary": (phicut.tune, "y1", "p1", VALUES.keys() - {"interval"}),
    "pair": (phicut.tune, "y1", ["rest", "p1"], TUNING | {"average"}),
    "multiclass": (phicut.tune, "kind", ["p0", "p1", "p2"], TUNING | {"average"}),
    "multilabel": (phicut.tune, ["y1", "y2"], ["p1", "p2"], TUNING | {"average"}),
    "evaluate": (phicut.evaluate, "y1", "p1", FIELD | {"constraints", "by", "costs", "interval"}),
    "compare": (phicut.compare, "y1", ["p1", "rival"], TUNING | {"step", "costs"}),
    "triage": (phicut.triage, "y1", "p1", FIELD | {"direction"}),
    "monitor": (phicut.monitor, "y1", "p1", ROWS | {"constraints", "by", "costs"}),
}


def reasons(task, options):
    """The words of each refusal that the docs promise. With none, the call must work."""
    has = options.__contains__
    method, limit, direction, interval = map(
        options.get, ("method", "constraints", "direction", "interval")
    )
    scoped, guarantee = limit in (EACH, GAP), has("guarantee")
    importance = has("sample_weight") and not has("weight_kind")
    by_costs = has("costs") and task in ("binary", "compare")
    segments = has("by") and task == "binary"
    table = {
        "No guarantee can be given with groups": guarantee and has("groups"),
        "No guarantee can be given with importance weights": guarantee and importance,
        "No guarantee can be given with costs=": guarantee and by_costs,
        f"No guarantee can be given for {GAP}": guarantee and has("by") and limit == GAP,
        f"No guarantee can be given for {PLAIN}": guarantee and segments and limit == PLAIN,
        "guarantee=True needs a constraint": guarantee and not limit and task != "triage",
        f"interval={interval!r} cannot be used with groups": interval and has("groups"),
        f"interval={interval!r} cannot be used with importance weights": interval and importance,
        f"{limit} is about segments": scoped and (not has("by") or has("costs")),
        "metric= cannot be used with costs=": has("costs") and has("metric"),
        "step= cannot be used with costs=": by_costs and has("step"),
        f"method={method!r} cannot be used with costs=": by_costs and method in ("exact", "bagged"),
        "costs= cannot be used with by=": segments and has("costs"),
        "method='bagged' cannot be used with by=": segments and method == "bagged",
    }
    if task == "binary" and not segments:
        subject = "costs=" if by_costs else "one score per row"
        table[f"average= cannot be used with {subject}"] = has("average")
    elif task == "pair":
        table["average= cannot be used with one label per row"] = has("average")
    elif task == "multiclass":
        refused = {
            f"{name}=": has(name) for name in ("average", "constraints", "guarantee", "prevalence")
        }
        refused["method='smooth'"] = method == "smooth"
        refused[f"direction={direction!r}"] = direction in ("lower", "auto")
        table = {f"{name} cannot be used with more than two": it for name, it in refused.items()}
    elif task == "multilabel":
        if has("average"):
            names = "constraints", "guarantee"
            table = {f"{name}= cannot be used with the micro average": has(name) for name in names}
        table["prevalence= cannot be used with several labels"] = has("prevalence")
    elif task == "triage":
        table["direction='auto' cannot be used with triage"] = direction == "auto"
    elif task == "monitor":
        table = {
            f"takes all segments together, so it cannot check {limit}": scoped,
            "by= cannot be used with a rule that has no segments": has("by"),
            "costs= cannot be used with a rule that decides by the score alone": has("costs"),
        }
    return tuple(words for words, applies in table.items() if applies)


@cache
def combinations(task):
    """Every way to give up to three options, after many ways to give more."""
    names, choose = sorted(TASKS[task][3]), random.Random(0)
    some = [choose.sample(names, choose.randint(4, 6)) for _ in range(400)]
    found = [{name: choose.choice(VALUES[name]) for name in each} for each in some]
    for count in (3, 2, 1):
        for each in itertools.combinations(names, count):
            choices = itertools.product(*(VALUES[name] for name in each))
            found += [dict(zip(each, values, strict=True)) for values in choices]
    return found


def covering(task, *, refused):
    """Few combinations that hold each two values that can meet, or each refusal and each value."""
    unseen = []
    for options in combinations(task):
        if bool(why := reasons(task, options)) == refused:
            given = sorted(map(str, options.items()))
            if not refused:
                pairs = set(itertools.combinations(given, 2))
            else:
                pairs = {(words, each, len(why) == 1) for words in why for each in given}
            unseen.append((pairs, options))
    while unseen := [each for each in unseen if each[0]]:
        chosen, options = max(unseen, key=lambda each: len(each[0]))
        unseen = [(pairs - chosen, own) for pairs, own in unseen]
        yield options


def with_defaults(task, options):
    parameters = inspect.signature(TASKS[task][0]).parameters.values()
    keywords = (p for p in parameters if p.kind is p.KEYWORD_ONLY and p.default is not p.empty)
    return {p.name: p.default for p in keywords} | options


def run(task, data, options):
    function, labels, scores, _ = TASKS[task]
    options = options | {"data": data, "n_resamples": 40}
    if task == "triage":
        options |= {"rule_out": "recall>=0.9", "rule_in": "fpr<=0.05"}
        if options.get("direction") == "lower":
            scores = "rest"
    elif task == "monitor":
        options |= {"new_data": data}
    rules = [RULE] if task in ("evaluate", "monitor") else []
    return function(*rules, labels, scores, **options)


@pytest.mark.parametrize("task", TASKS)
def test_a_combination_with_no_meaning_is_refused_for_its_own_reason(task):
    wrong = []
    for options in covering(task, refused=True):
        expected = "|".join(map(re.escape, reasons(task, options)))
        for given in (options, with_defaults(task, options)):
            try:
                run(task, FRAME, given)
                wrong.append(f"{given} was not refused")
            except phicut.InputError as error:
                if not re.search(expected, str(error)):
                    wrong.append(f"{options} gave: {error}")
    assert not wrong, "\n".join(dict.fromkeys(wrong))


def by_hand(task, rule, options, **queue):
    """The metric or the cost per row, and each label's recall, from the rule's own decisions."""
    _, labels, scores, _ = TASKS[task]
    if isinstance(rule, phicut.WrittenRule):
        scores = FRAME.columns
    elif task in ("compare", "triage"):
        scores = rule.score_column or scores[0]
    further = {"by": FRAME["site"]} if isinstance(rule, phicut.SegmentRule) else {}
    if isinstance(rule, phicut.CostRule):
        further = {"costs": {"fn": FRAME["amount"]}}
    truth, decided = FRAME[labels].to_numpy(), rule.predict(FRAME[scores], **further, **queue)
    mass = FRAME["w"].to_numpy() if "sample_weight" in options else np.ones(len(truth))
    if task == "multiclass":
        return REFERENCES[options.get("metric", "mcc")](truth, decided, sample_weight=mass), []
    truth, decided = truth.reshape(len(mass), -1) == 1, decided.astype(str).reshape(len(mass), -1)
    flagged = np.isin(decided, ["1", "1 or 2"])
    flagged = np.where(decided == "undecided", truth, flagged)  # a review is always right
    if share := options.get("prevalence"):
        y = truth[:, 0]
        mass = mass * np.where(y, share / mass[y].sum(), (1 - share) / mass[~y].sum())
    cells = [(flagged == p) & (truth == t) for p, t in ((1, 1), (1, 0), (0, 1), (0, 0))]
    counts = np.array([mass @ cell for cell in cells])
    recalls = counts[0] / (counts[0] + counts[2])
    if "costs" in options:
        paid = 2 * cells[1][:, 0] + FRAME["amount"].to_numpy() * cells[2][:, 0]
        return np.average(paid, weights=mass), recalls
    counts = counts.sum(axis=1) if "average" in options else counts
    return phicut.metrics.get(options.get("metric", "mcc"))(*counts).mean(), recalls


def checked_by_hand(task, found, options):
    """The result for the main score, once its figure is that of its rule's own decisions."""
    own = found.results["p1"] if task == "compare" else found
    value, recalls = by_hand(task, own.rule, options)
    if task == "triage":
        assert own.reviewed.metrics[own.metric] == pytest.approx(value)
    elif task == "monitor":
        assert own.observed == pytest.approx(value)
    elif task == "evaluate":
        assert own.value == pytest.approx(value)
    else:
        assert own.in_sample.value == pytest.approx(value)
        if options.get("constraints") in (PLAIN, EACH):
            assert min(recalls) >= 0.7 - 1e-12
    return own


def named(task, options):
    return "-".join([task, *(v if isinstance(v, str) else name for name, v in options.items())])


WORKING = [
    pytest.param(task, options, id=named(task, options))
    for task in TASKS
    for options in covering(task, refused=False)
]


@pytest.mark.parametrize(("task", "options"), WORKING)
def test_any_other_combination_takes_effect(task, options, tmp_path, monkeypatch):
    # The defaults are spelled out here, and left out of the call on a file below.
    found = run(task, FRAME, with_defaults(task, options))
    own = checked_by_hand(task, found, options)
    if options.get("direction") == "lower":
        assert "higher" not in str(own.rule.to_dict())
    if "step" in options:
        rules = own.rule.rules.values() if "by" in options else [own.rule]
        cuts = np.array([rule.threshold or 0 for rule in rules]) / 0.05
        assert cuts == pytest.approx(cuts.round())

    FRAME.write_parquet(tmp_path / "rows")
    monkeypatch.setattr(sources, "IN_MEMORY_BYTES", 10**6 * (len(named(task, options)) % 2))
    from_file = run(task, tmp_path / "rows", options)
    assert not list(differences(from_file.to_dict(), found.to_dict()))


# These need not change the value. Each is given beside what it needs.
SUBTLE = [
    ("groups", {"groups": "g"}),
    ("weight_kind", {"weight_kind": "frequency", "sample_weight": "w"}),
    ("guarantee", {"guarantee": True, "constraints": PLAIN}),
]


@pytest.mark.parametrize(
    ("task", "name", "options"),
    [
        pytest.param(task, name, options, id=f"{task}-{name}")
        for task, (name, options) in itertools.product(TASKS, SUBTLE)
        if options.keys() <= TASKS[task][3] and not reasons(task, options)
    ],
)
def test_an_option_about_uncertainty_is_not_ignored(task, name, options):
    without = {other: value for other, value in options.items() if other != name}
    assert run(task, FRAME, options).to_dict() != run(task, FRAME, without).to_dict()


# Each row has a twin whose label is missing, or who was lost at once, so the rates are unchanged.
HIDDEN = pl.concat([FRAME, FRAME.with_columns(y1=None, y2=None, kind=None)]).with_columns(half=0.5)
LATE_EVENT = (pl.col("y1") == 0) & (pl.col("amount") > 6)
CENSORED = pl.concat(
    [
        FRAME.with_columns(days=9 - 8 * pl.col("y1"), y1=pl.col("y1") + LATE_EVENT),
        FRAME.with_columns(days=0 * pl.col("y1"), y1=0 * pl.col("y1")),
    ]
)
DESIGNS = {
    "partial_labels": (HIDDEN, {"partial_labels": True}),
    "label_chance": (HIDDEN, {"label_chance": "half"}),
    "follow_up": (CENSORED, {"follow_up": "days", "horizon": 5}),
}
ONE_SCORE = "binary", "evaluate", "compare", "triage"


@pytest.mark.parametrize("task", ONE_SCORE)
@pytest.mark.parametrize(("one", "other"), list(itertools.combinations(DESIGNS, 2)))
def test_two_designs_of_the_labels_are_refused(task, one, other):
    rows = CENSORED.with_columns(half=0.5)
    with pytest.raises(phicut.InputError, match=f"{one}= cannot be used with {other}="):
        run(task, rows, DESIGNS[one][1] | DESIGNS[other][1])


@pytest.mark.parametrize(
    ("task", "design"),
    [*itertools.product(["pair", "multiclass"], DESIGNS), ("multilabel", "follow_up")],
)
def test_a_task_that_lacks_a_design_refuses_it(task, design):
    with pytest.raises(phicut.InputError, match=f"{design}= cannot be used with"):
        run(task, *DESIGNS[design])


# The ways to give labels and rules, of which each case takes some, beside options that work.
WAYS = {
    "design": [*DESIGNS, "sampling"],
    "positives": [[1, 2]],
    "labels_file": [True],
    "written": ["p1>=0.5 or (p1>0.3 and site==a)"],
    "top": [{"top": 200}, {"top": 100, "per": "site"}],
    "margin": [0.1],
}
WAYS_OF = {
    "binary": ["design", "positives", "labels_file"],
    "evaluate": ["design", "positives", "labels_file", "written", "top"],
    "compare": ["design", "positives", "labels_file", "written", "margin"],
    "triage": ["design", "positives", "labels_file"],
    "calibrate": ["design", "positives"],
    "multilabel": ["design"],
}
CASES = int(os.environ.get("CROSSINGS", "9"))  # for each task


def crossings(task):
    choose = random.Random(task)
    if task == "calibrate":
        names = "sample_weight", "groups", "by", "prevalence"
        working = [{n: VALUES[n][0] for n in choose.sample(names, 2)} for _ in range(CASES)]
    else:
        working = [each for each in combinations(task) if not reasons(task, each)]
        # The command refuses a kind of weights with no weights.
        working = [each for each in working if "sample_weight" in each or "weight_kind" not in each]
    for _ in range(CASES if len(WAYS_OF[task]) > 2 else CASES // 3):
        ways = [way for way in WAYS_OF[task] if choose.random() < (0.8 if way == "design" else 0.4)]
        ways = {way: choose.choice(WAYS[way]) for way in ways or ["design"]}
        options = choose.choice(working)
        yield pytest.param(task, ways, options, id=named(task, ways | options))


def rows_for(ways, score):
    """The rows, and the arguments that say what their labels are."""
    if (design := ways.get("design")) == "sampling":
        chosen = phicut.sample(FRAME[score], 600)
        asked = pl.int_range(pl.len()).is_in(chosen.rows.tolist())
        rows, given = FRAME.with_columns(pl.when(asked).then("y1")), {"label_chance": chosen}
    else:
        rows, given = DESIGNS.get(design, (FRAME, {}))
    if "positives" in ways:
        rows = rows.with_columns(pl.col("y1") * (1 + pl.col("amount") % 2))
        given = given | {"pos_label": ways["positives"]}
    return rows, given


def call(task, ways, options, rows, given):
    options = options | given
    if task == "calibrate":
        return phicut.calibrate("y1", "p1", data=rows, **options)
    classes = {"positive": options["pos_label"]} if "positives" in ways else {}
    rule = phicut.parse_rule(ways.get("written", "p1>=0.4"))
    rule = replace(rule, **classes)
    if task == "evaluate":
        options.pop("pos_label", None)
        options |= queue_of(ways, rows)
        return phicut.evaluate(rule, "y1", data=rows, n_resamples=40, **options)
    if {"written", "margin"} & ways.keys():
        rules = {name: phicut.ThresholdRule(0.4, **classes) for name in ("p1", "rival")}
        options["rules"] = rules if "margin" in ways else {}
        options["rules"] |= {"written": rule} if "written" in ways else {}
        options["margin"] = ways.get("margin")
    return run(task, rows, options)


def queue_of(ways, rows):
    queue = ways.get("top", {})
    return queue and queue | {"top": queue["top"] * len(rows) // len(FRAME)}


def by_command(cli, task, ways, options, rows, given):
    """The JSON of the same call, with the labels in a file of their own."""
    rows = rows.with_row_index("id")
    rows.drop("y1", "days", strict=False).write_parquet("scores.parquet")
    rows.select(pl.col("^(id|y1|days)$")).drop_nulls().reverse().write_csv("labels.csv")
    words = {
        "binary": ["tune", "--score=p1"],
        "evaluate": ["evaluate", ways.get("written", "p1>=0.4")],
        "compare": ["compare", "--score=p1", "--score=rival"],
        "triage": ["triage", "--rule-out=recall>=0.9", "--rule-in=fpr<=0.05", "--score"],
    }[task]
    if task == "triage":
        words.append("rest" if options.get("direction") == "lower" else "p1")
    for name, value in (options | given | queue_of(ways, rows)).items():
        for own in value if isinstance(value, list) else [value]:
            words += shlex.split(as_flag(name, repr(own)))
    labels = "--labels=labels.csv", "--id=id", "--label=y1"
    return cli.json(*words, "scores.parquet", *labels, "--resamples=40")


@pytest.mark.parametrize(("task", "ways", "options"), [c for t in WAYS_OF for c in crossings(t)])
def test_a_way_to_give_labels_or_rules_is_sound_or_refused(cli, task, ways, options):
    is_reversed = task == "triage" and options.get("direction") == "lower"
    rows, given = rows_for(ways, "rest" if is_reversed else "p1")
    try:
        found = call(task, ways, options, rows, given)
    except phicut.InputError as error:
        if any(re.search(words, str(error)) for words in refusals(task, ways, options)):
            return
        raise
    # A sampling leaves a fifth of the labels out, so its figures are only near the true ones.
    near = {"abs": 0.03, "rel": 0.1} if ways.get("design") == "sampling" else {}
    if task == "calibrate":
        mass = FRAME["w"] if "sample_weight" in options else None
        by = {"by": FRAME["site"]} if "by" in options else {}
        risks, y = found.predict(FRAME["p1"], **by), FRAME["y1"].to_numpy()
        mass = np.ones(len(y)) if mass is None else mass.to_numpy()
        share = options.get("prevalence", np.average(y, weights=mass))
        mass = mass * np.where(y, share / (mass @ y), (1 - share) / (mass @ (1 - y)))
        assert np.average(risks, weights=mass) == pytest.approx(share, abs=0.015)
        return
    queue = {n: FRAME[own] if n == "per" else own for n, own in ways.get("top", {}).items()}
    for own in found.results.values() if task == "compare" else [found]:
        seen = own.reviewed.metrics[own.metric] if task == "triage" else None
        seen = getattr(own, "in_sample", own).value if seen is None else seen
        assert seen == pytest.approx(by_hand(task, own.rule, options, **queue)[0], **near)
    if task == "binary":  # the rule remembers its aim, its columns, its classes and its horizon
        names = "sample_weight", "weight_kind", "partial_labels", "label_chance"
        of_rows = {name: own for name, own in (options | given).items() if name in names}
        again = phicut.evaluate(found.rule, data=rows, n_resamples=0, **of_rows)
        assert again.value == pytest.approx(seen, abs=0.02)
        assert "flatter" in again.warnings[-1]
    fixed = task == "compare" and {"written", "margin"} & ways.keys()
    if "labels_file" in ways and not (near or fixed):
        printed, expected = by_command(cli, task, ways, options, rows, given), found.to_dict()
        for figures in {"metrics", "estimates", "intervals", "estimate", "zones"} & expected.keys():
            assert not list(differences(printed[figures], expected[figures]))


def refusals(task, ways, options):
    """The words of each refusal that the docs allow."""
    design, has = ways.get("design"), options.__contains__
    table = {
        "No guarantee can be given": has("guarantee") and design,
        "interval=.* cannot be used with": has("interval") and design,
        "(interval|guarantee|prevalence)= cannot be used with top=": "top" in ways,
        "top= counts rows": "top" in ways and has("sample_weight"),
        "takes one column of importance weights": task == "multilabel",
        "top= cannot be used with a WrittenRule": {"top", "written"} <= ways.keys(),
        "partial_labels= cannot be used with a written rule": "written" in ways,
        "= cannot be used with several labels": task == "multilabel" and design != "partial_labels",
    }
    return [words for words, applies in table.items() if applies]
