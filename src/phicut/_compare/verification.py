"""With partial labels, whether one of the rivals alone can have decided who was labelled."""

from collections.abc import Iterator, Mapping

import numpy as np

from phicut._arrays import Array
from phicut._compare.reading import is_decided
from phicut._data.sample import Sample
from phicut._errors import InputError
from phicut._messages import Message
from phicut._rules.base import Rule
from phicut._stats.labelling import Labelling
from phicut._stats.resampling import ratio

_MISFIT, _SLIGHT = 5, 0.02  # in standard errors, and as a share of the labels
_PREDICTS = 3  # standard errors, of a second test that must fail too
_STRAY = 2  # labels, which a cut that was searched for may have in excess by luck
_REMEDY = "Give each row's chance of a label with {label_chance}, or label a random sample."


def check_verification(samples: Mapping[str, Sample], rules: Mapping[str, Rule]) -> None:
    """Stop if, say, only the rows that either of two tests or scores flagged were verified."""
    columns = {sample.rule_template.score_column for sample in samples.values()}
    strata = None
    for name, sample in samples.items():
        rows, rule = sample.incomplete, rules.get(name)
        if rows is None or rows.labelling.kind != "partial":
            continue
        if rule and is_decided(rule) and (unseen := set(rule._needs.scores or ()) - columns):
            template = (
                "{partial_labels} needs the score that decided which rows have a label, and {!r} "
                "is read only by the rule {!r}. Compare that score too. "
            )
            raise InputError(Message(template + _REMEDY, min(unseen), name))
        strata = strata or Strata(rows.labelling)
        if any(strata.favour(*each) for each in _flags(strata, rows.score, rule)):
            template = (
                "{partial_labels} assumes that one score alone decided which rows have a label, "
                "but both {!r} and {!r} bear on it. "
            )
            deciding = list(samples)[rows.labelling.deciding]
            raise InputError(Message(template + _REMEDY, deciding, name))


class Strata:
    """Of the score that best explains who has a label."""

    def __init__(self, labelling: Labelling) -> None:
        donations = labelling.donations(labelling.deciding)
        self.labelling, self._strata = labelling, np.zeros(len(labelling.known), np.intp)
        self._strata[donations.recipients] = donations.strata + 1
        self._rows, self._labels = self._totals(1), self._totals(labelling.known)
        # A stratum in which every row has a label says nothing of who gets one.
        self._telling = self._labels * (1 - ratio(self._labels, self._rows))
        self.telling_rows = labelling.known & (self._telling > 0)[self._strata]

    def _totals(self, values: Array | int) -> Array:
        return np.bincount(self._strata, self.labelling.rows * values)

    def favour(self, flagged: Array, stray: int) -> bool:
        """Whether their labels go to the flagged rows, or to the others, by Cochran's test."""
        share = ratio(self._totals(flagged), self._rows)
        excess = abs((self._totals(self.labelling.known * flagged) - self._labels * share).sum())
        variance = self.labelling.group_size * (self._telling * share * (1 - share)).sum()
        noise = _MISFIT * np.sqrt(abs(variance)) + stray * self.labelling.group_size
        return bool(excess > max(noise, _SLIGHT * self._telling.sum()))

    def predict(self, flagged: Array) -> bool:
        """Whether their flagged labels are more often positive, or less, by the same test."""
        known, positive = self.labelling.known, self.labelling.positive
        share = ratio(self._totals(known * flagged), self._labels)
        risk = ratio(self._totals(positive), self._labels)
        excess = (self._totals(positive * flagged) - self._labels * share * risk).sum()
        variance = (self._labels * share * (1 - share) * risk * (1 - risk)).sum()
        return bool(abs(excess) > _PREDICTS * np.sqrt(variance) + 1)


def _flags(strata: Strata, score: int, rule: Rule | None) -> Iterator[tuple[Array, int]]:
    """The ways in which a rival may have prompted labels, each with the excess to overlook."""
    scores = strata.labelling.scores[score]
    if rule is not None and not rule._needs.costs:
        yield 1.0 * (scores if is_decided(rule) else rule._decide([scores])[0]), 0
    if score != strata.labelling.deciding and len(labelled := np.sort(scores[strata.telling_rows])):
        for cut in np.unique(labelled[np.linspace(0, len(labelled) - 1, 6).astype(int)]):
            yield scores >= cut, _STRAY
            yield scores > cut, _STRAY
