"""With partial labels, whether one of the rivals alone can have decided who was labelled."""

from collections.abc import Mapping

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
_REMEDY = "Give each row's chance of a label with {label_chance}, or label a random sample."


def check_verification(samples: Mapping[str, Sample], rules: Mapping[str, Rule]) -> None:
    """Stop if, say, only the rows that either of two tests flagged were verified."""
    columns = {sample.rule_template.score_column for sample in samples.values()}
    for name, rule in rules.items():
        rows = samples[name].incomplete
        if rows is None or rows.labelling.kind != "partial" or rule._needs.costs:
            continue
        flagged = rows.labelling.scores[rows.score]
        if not is_decided(rule):
            flagged = rule._decide([flagged])[0]
        elif unseen := sorted(set(rule._needs.scores or ()) - columns):
            template = (
                "{partial_labels} needs the score that decided which rows have a label, and {!r} "
                "is read only by the rule {!r}. Compare that score too. "
            )
            raise InputError(Message(template + _REMEDY, unseen[0], name))
        if _bears_on_labelling(1.0 * flagged, rows.labelling):
            template = (
                "{partial_labels} assumes that one score alone decided which rows have a label, "
                "but both {!r} and {!r} bear on it. "
            )
            deciding = list(samples)[rows.labelling.deciding]
            raise InputError(Message(template + _REMEDY, deciding, name))


def _bears_on_labelling(flagged: Array, labelling: Labelling) -> bool:
    """By Cochran's test, within the strata of the score that best explains who has a label."""
    donations, strata = labelling.donations(labelling.deciding), np.zeros(len(flagged), np.intp)
    strata[donations.recipients] = donations.strata + 1
    rows, labels, flags, both = (
        np.bincount(strata, labelling.rows * own)
        for own in (1, labelling.known, flagged, labelling.known * flagged)
    )
    share = ratio(flags, rows)
    excess = abs((both - labels * share).sum())
    variance = labelling.group_size * (labels * (1 - ratio(labels, rows)) * share * (1 - share))
    return bool(excess > max(_MISFIT * np.sqrt(abs(variance.sum())), _SLIGHT * labels.sum()))
