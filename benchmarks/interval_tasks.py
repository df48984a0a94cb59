"""Each task's rows, and its 95% intervals beside what they are for on the population."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

import phicut
from phicut import metrics

Rows = dict[str, np.ndarray]
Noise = Callable[..., np.ndarray]  # standard normal, with so many columns if any are asked for
Keywords = dict[str, Any]


class Figure(NamedTuple):
    name: str
    estimate: float
    interval: tuple[float, float]
    truth: float


class Population(NamedTuple):
    rows: Rows
    weights: np.ndarray  # which give it the prevalence in the field

    def counts(self, flagged: np.ndarray, among: Any = True, y: Any = None) -> np.ndarray:
        y = self.rows["y"] if y is None else y
        return np.bincount(2 * (flagged == 0) + ~y, self.weights * among, 4)

    def mcc(self, *arguments: Any) -> float:
        return float(metrics.mcc(*self.counts(*arguments)))


def one_score(y: np.ndarray, noise: Noise, shift: float) -> Rows:
    return {"y": y, "s": noise() + shift * y}


def one_cut(rows: Rows, new: Population, keywords: Keywords) -> Iterator[Figure]:
    tuned = phicut.tune(rows["y"], rows["s"], **keywords)
    counts = new.counts(tuned.rule.predict(new.rows["s"]))
    yield Figure("MCC", tuned.estimate, tuned.interval, metrics.mcc(*counts))
    for name in ("recall", "precision"):
        truth = getattr(metrics, name)(*counts)
        yield Figure(name, tuned.estimates[name], tuned.intervals[name], truth)


def fixed_rule(rows: Rows, new: Population, keywords: Keywords) -> Iterator[Figure]:
    """It cuts where an audit's weights change, so that every missed case is a heavy row."""
    rule = phicut.ThresholdRule(float(new.rows["cut"]))
    seen, counts = phicut.evaluate(rule, rows["y"], rows["s"], **keywords), new.rows["counts"]
    yield Figure("MCC", seen.value, seen.interval, metrics.mcc(*counts))
    for name in ("recall", "precision"):
        truth = getattr(metrics, name)(*counts)
        yield Figure(name, seen.metrics[name], seen.intervals[name], truth)
    yield Figure(
        "AUC", np.nan if seen.auc is None else seen.auc, seen.auc_interval, float(new.rows["auc"])
    )
    if "partial_labels" in keywords:
        draws = stratified_counts(rows, rule.threshold, keywords["random_state"])
        for name in ("mcc", "recall", "precision"):
            metric = getattr(metrics, name)
            low, middle, high = np.quantile(metric(*draws), [0.025, 0.5, 0.975])
            yield Figure(f"{name}, by five strata", middle, (low, high), metric(*counts))


def stratified_counts(rows: Rows, cut: float, seed: int) -> list[np.ndarray]:
    """A plain method to compare with: shares from all the rows, and risks by Jeffreys' prior.

    Its strata hold equal numbers of labels, and are parted at the cut too.
    """
    rng, scores, known = np.random.default_rng(seed), rows["s"], ~np.isnan(rows["y"])
    edges = np.unique([cut, *np.quantile(scores[known], [0.2, 0.4, 0.6, 0.8])])
    strata, size = np.searchsorted(edges, scores, side="right"), len(edges) + 1
    sizes = np.bincount(strata, minlength=size)
    hits, misses = (np.bincount(strata, rows["y"] == label, size) for label in (1, 0))
    shares = rng.standard_gamma(sizes, (2000, size))
    risks = rng.beta(hits + 0.5, misses + 0.5, (2000, size))
    flagged = np.append(False, edges >= cut)
    return [(shares * own) @ side for side in (flagged, ~flagged) for own in (risks, 1 - risks)]


def auc_of(y: np.ndarray, scores: np.ndarray) -> float:
    return float((stats.rankdata(scores)[y].mean() - (y.sum() + 1) / 2) / (~y).sum())


def segmented(y: np.ndarray, noise: Noise, shift: float) -> Rows:
    by = np.digitize(noise(), [-0.6, 0.4])
    return {"y": y, "s": noise() + shift * (y + 0.25 * (by - 1)), "by": by}


def segments(rows: Rows, new: Population, keywords: Keywords) -> Iterator[Figure]:
    """Every other run asks for the macro average."""
    macro = keywords["random_state"] % 2
    asked = {"by": rows["by"], "average": "macro" if macro else None}
    tuned = phicut.tune(rows["y"], rows["s"], **asked, **keywords)
    flagged = tuned.rule.predict(new.rows["s"], by=new.rows["by"])
    scopes = [new.rows["by"] == value for value in tuned.segments] if macro else [True]
    own, default = (
        np.mean([new.mcc(each, among) for among in scopes])
        for each in (flagged, tuned.rule.default.predict(new.rows["s"]))
    )
    pooled = tuned.estimates["mcc"], tuned.intervals["mcc"]
    yield Figure("MCC", *pooled, new.mcc(flagged))
    if macro:
        yield Figure("macro average", tuned.estimate, tuned.interval, own)
    yield Figure("gain over one cut", tuned.gain, tuned.gain_interval, own - default)
    for value, each in tuned.segments.items():
        truth = new.mcc(flagged, new.rows["by"] == value)
        yield Figure("a segment's MCC", each.estimate, each.interval, truth)


def triage(rows: Rows, new: Population, keywords: Keywords) -> Iterator[Figure]:
    """Every other run bounds the two rates, in place of a budget."""
    bounds = {"rule_out": "sensitivity>=0.9", "rule_in": "specificity>=0.97"}
    aim = bounds if keywords["random_state"] % 2 else {"max_undecided": 0.15}
    found = phicut.triage(rows["y"], rows["s"], undecided_label=2, **aim, **keywords)
    decided, y = found.rule.predict(new.rows["s"]), new.rows["y"]
    reviewed = new.mcc(np.where(decided == 2, y, decided))
    yield Figure("MCC", found.estimate, found.interval, reviewed)
    for name, outcome in (("ruled_out", 0), ("undecided", 2), ("ruled_in", 1)):
        zone, (tp, fp, fn, tn) = found.zones[name], new.counts(decided == outcome)
        share = (tp + fp) / (tp + fp + fn + tn)
        yield Figure("a zone's share", zone.estimates["share"], zone.intervals["share"], share)
        if zone.positives + zone.negatives:
            risk = zone.estimates["risk"], zone.intervals["risk"]
            yield Figure("a zone's risk", *risk, tp / (tp + fp))


def priced(y: np.ndarray, noise: Noise, shift: float) -> Rows:
    return one_score(y, noise, shift) | {"log amount": 1.2 * noise()}


def costs(rows: Rows, new: Population, keywords: Keywords) -> Iterator[Figure]:
    """A false alarm costs 20, and a miss a lognormal amount."""
    own, others = ({"fp": 20, "fn": 100 * np.exp(r["log amount"])} for r in (rows, new.rows))
    tuned = phicut.tune(rows["y"], rows["s"], costs=own, **keywords)
    flagged, y = tuned.rule.predict(new.rows["s"], costs=others) == 1, new.rows["y"]
    paid = np.where(y, others["fn"] * ~flagged, 20 * flagged)
    yield Figure("cost", tuned.estimate, tuned.interval, np.average(paid, weights=new.weights))


def three_classes(y: np.ndarray, noise: Noise, shift: float) -> Rows:
    """The positives are the rarest class."""
    classes = np.where(y, 2, noise() > 0.7)
    return {"y": classes, "s": noise(3) + shift * np.eye(3)[classes]}


def classes(rows: Rows, new: Population, keywords: Keywords) -> Iterator[Figure]:
    tuned = phicut.tune(rows["y"], rows["s"], **keywords)
    table = np.bincount(3 * new.rows["y"] + tuned.rule.predict(new.rows["s"]), minlength=9)
    table = table.reshape(3, 3) / table.sum()
    true, chosen = table.sum(axis=1), table.sum(axis=0)
    spread = np.sqrt((1 - true @ true) * (1 - chosen @ chosen))
    mcc = (table.trace() - true @ chosen) / spread if spread > 0 else 0.0
    yield Figure("MCC", tuned.estimate, tuned.interval, mcc)
    for at, own in tuned.per_class.items():
        recall = own.estimates["recall"], own.intervals["recall"]
        yield Figure("a class's recall", *recall, table[at, at] / true[at])


def three_labels(y: np.ndarray, noise: Noise, shift: float) -> Rows:
    labels = np.column_stack([y, noise(2, shared=True) + y[:, None] > 1.4])
    return {"y": labels, "s": noise(3) + shift * labels * [1, 0.8, 1.2]}


def labels(rows: Rows, new: Population, keywords: Keywords) -> Iterator[Figure]:
    tuned = phicut.tune(rows["y"], rows["s"], **keywords)
    pairs = zip(tuned.rule.predict(new.rows["s"]).T, new.rows["y"].T, strict=True)
    each = [new.mcc(flagged, True, y) for flagged, y in pairs]
    yield Figure("MCC", tuned.estimate, tuned.interval, np.mean(each))
    for own, truth in zip(tuned.per_class.values(), each, strict=True):
        yield Figure("a label's MCC", own.estimates["mcc"], own.intervals["mcc"], truth)


def two_markers(y: np.ndarray, noise: Noise, shift: float) -> Rows:
    scores = (noise()[:, None] + noise(2)) / np.sqrt(2)
    return {"y": y, "s": scores + shift * np.outer(y, [1, 0.9])}


def compare(rows: Rows, new: Population, keywords: Keywords) -> Iterator[Figure]:
    found = phicut.compare(rows["y"], dict(zip("ab", rows["s"].T, strict=True)), **keywords)
    truths = {
        name: new.mcc(found.results[name].rule.predict(scores))
        for name, scores in zip("ab", new.rows["s"].T, strict=True)
    }
    yield Figure("MCC", found.estimate, found.interval, truths[found.best])
    pair = found.difference("a", "b")
    yield Figure("the difference", pair.estimate, pair.interval, truths["a"] - truths["b"])


class Task(NamedTuple):
    rows: Callable[[np.ndarray, Noise, float], Rows]
    figures: Callable[[Rows, Population, Keywords], Iterator[Figure]]
    refuses: tuple[str, ...] = ()  # study designs
    population: int = 200_000  # rows that give the truth; a skewed mean needs more


TASKS = {
    "one cut": Task(one_score, one_cut),
    "a fixed rule": Task(one_score, fixed_rule, population=10**6),
    "segments": Task(segmented, segments),
    "triage": Task(one_score, triage),
    "costs": Task(priced, costs, population=10**6),
    "classes": Task(
        three_classes, classes, ("prevalence", "audit", "rising", "chance", "censored")
    ),
    "labels": Task(three_labels, labels, ("prevalence", "chance", "censored")),
    "compare": Task(two_markers, compare),
}
