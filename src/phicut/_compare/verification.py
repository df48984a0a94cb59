"""With partial labels, whether one of the rivals alone can have decided who was labelled."""

from collections.abc import Iterator, Mapping

import numpy as np

from phicut._arrays import Array
from phicut._compare.reading import is_decided
from phicut._data.sample import Sample
from phicut._errors import InputError
from phicut._messages import Message
from phicut._rules.base import Rule
from phicut._stats.verification import Strata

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


def _flags(strata: Strata, score: int, rule: Rule | None) -> Iterator[tuple[Array, int]]:
    """The ways in which a rival may have prompted labels, each with the excess to overlook."""
    scores = strata.labelling.scores[score]
    if rule is not None and not rule._needs.costs:
        yield 1.0 * (scores if is_decided(rule) else rule._decide([scores])[0]), 0
    if score != strata.labelling.deciding and len(labelled := np.sort(scores[strata.telling_rows])):
        for cut in np.unique(labelled[np.linspace(0, len(labelled) - 1, 6).astype(int)]):
            yield scores >= cut, _STRAY
            yield scores > cut, _STRAY
