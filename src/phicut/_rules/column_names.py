"""Telling, from their names, which class or label each of several columns is for."""

import re
from collections import defaultdict
from collections.abc import Sequence

from phicut._errors import InputError, listed
from phicut._labels import Label

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_]+")
_SHORTEST_ABBREVIATION = 3  # letters
_AUTOMATIC = {"column", "col", "field", "f", "v", "x", "unnamed"}  # before a column's position

# For each class or label that any name mentions, the positions of the columns that may be for it.
Mentions = dict[int, list[int]]


def named_order(columns: Sequence[str], *known: Sequence[Label] | None) -> list[int]:
    """The positions of the columns, in the order of the first ``known`` list that they identify.

    If they identify none they stay as they are, which is an error if any name points elsewhere.
    """
    each = [(subjects, mentions(columns, subjects)) for subjects in known if subjects]
    for subjects, found in each:
        if (order := settled(found, len(subjects))) is not None:
            return order
    for subjects, found in each:
        for subject, (column, *others) in found.items():
            if subject not in (column, *others):
                raise InputError(
                    f"The columns {listed(columns)} would be taken for {listed(subjects)}, but "
                    f"{columns[column]!r} seems to be for {subjects[subject]!r}, and the names do "
                    "not settle the rest. Put them in that order, or name each after its own."
                )
    return list(range(len(columns)))


def settled(found: Mentions, size: int) -> list[int] | None:
    """Each subject's column, if each has one of its own."""
    order = [column for subject in sorted(found) for column in found[subject]]
    return order if len(found) == len(order) == len(set(order)) == size else None


def mentions(columns: Sequence[str], subjects: Sequence[Label]) -> Mentions:
    size = len(subjects)
    if not len(columns) == len(set(columns)) == size:
        return {}
    spelled = [_spelled(subject) for subject in subjects]
    headed, numbers = [_words(name) for name in columns], numbering(columns)
    counts_up = numbers is not None and numbers == sorted(numbers)
    if counts_up and " ".join(headed[0][:-1]) in _AUTOMATIC:
        return {}
    words, own = [_words(name) for name in spelled], _own_words(headed)
    if found := _by_pattern(columns, spelled):
        return found
    # What all the names share, such as the p of p_spam, identifies none that it leaves in doubt.
    pairs = (headed, words), (own, words), (own, _own_words(words))
    attempts = [_by_words(*pair) for pair in pairs]
    if complete := [found for found in attempts if settled(found, size)]:
        return complete[0]
    if counts_up:  # such as p1 and p2, for the classes 0 and 1
        return {}
    found = max(attempts[1:], key=len) or {s: at for s, at in attempts[0].items() if len(at) == 1}
    # The one subject that is left has the one column that is left, unless a stray digit moves it.
    if size > 2 or not any(spelled[s].isdecimal() and at != [s] for s, at in found.items()):
        left = set(range(size)).difference(*found.values())
        with_the_rest = {subject: found.get(subject, list(left)) for subject in range(size)}
        return with_the_rest if settled(with_the_rest, size) else found
    return found


def numbering(columns: Sequence[str]) -> list[int] | None:
    """Each column's number, if the names differ only in numbers that count from 0 or 1."""
    own = _own_words([_words(name) for name in columns])
    if not all(len(words) == 1 and words[0].isdecimal() for words in own):
        return None
    numbers = [int(words[0]) for words in own]
    ranges = (list(range(first, first + len(numbers))) for first in (0, 1))
    return numbers if sorted(numbers) in ranges else None


def _spelled(subject: Label) -> str:
    return str(int(subject) if isinstance(subject, float) and subject.is_integer() else subject)


def _words(name: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(name)]


def _own_words(names: Sequence[list[str]]) -> list[list[str]]:
    """Without the first and last words that all share."""
    rest = list(names)
    for end, kept in ((0, slice(1, None)), (-1, slice(-1))):
        while all(rest) and len({words[end] for words in rest}) == 1:
            rest = [words[kept] for words in rest]
    return rest


def _by_pattern(columns: Sequence[str], spelled: Sequence[str]) -> Mentions:
    """Names that put the same text around each subject, which may be as little as A+ or -1."""
    truths = [{"False": "0", "True": "1"}.get(name, name) for name in spelled]
    for fold, names in ((str, spelled), (str.casefold, spelled), (str, truths)):
        position = {fold(column): at for at, column in enumerate(columns)}
        first, *_ = wanted = list(map(fold, names))
        for column in position:
            for match in re.finditer(f"(?={re.escape(first)})", column):
                before, after = column[: match.start()], column[match.start() + len(first) :]
                headed = [before + name + after for name in wanted]
                if len(position) == len(columns) and position.keys() == set(headed):
                    return {at: [position[name]] for at, name in enumerate(headed)}
    return {}


def _by_words(columns: Sequence[list[str]], subjects: Sequence[list[str]]) -> Mentions:
    """A column is for the longest subject that it mentions, or else for one that it abbreviates.

    Of the columns that are for one subject, such as spam and not_spam, the shortest has it.
    """
    phrases, found = [f" {' '.join(words)} " for words in subjects], defaultdict(list)
    for column, words in enumerate(columns):
        text = f" {' '.join(words)} "
        named = [at for at, phrase in enumerate(phrases) if subjects[at] and phrase in text]
        within = {a for a in named for b in named if phrases[b] != phrases[a] in phrases[b]}
        abbreviated = (at for at, subject in enumerate(subjects) if _abbreviates(words, subject))
        for subject in sorted(set(named) - within or abbreviated):
            found[subject].append(column)
    fewest = {subject: min(len(columns[at]) for at in own) for subject, own in found.items()}
    return {s: [at for at in own if len(columns[at]) == fewest[s]] for s, own in found.items()}


def _abbreviates(words: list[str], subject: list[str]) -> bool:
    if len(words) != 1 or len(subject) != 1 or not words[0].isalpha():
        return False
    short, long = sorted([*words, *subject], key=len)
    return len(short) >= _SHORTEST_ABBREVIATION and long.startswith(short)
