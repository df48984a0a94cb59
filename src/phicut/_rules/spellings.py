"""Telling another spelling of a written rule's value from a value that is merely rare.

Values come as `category_key` gives them, so case and padding are gone.
"""

import difflib
import re
import unicodedata

from phicut._labels import Label

_PAIRS = (1, 0), ("yes", "no"), ("y", "n"), ("positive", "negative"), ("pos", "neg")
_IS_YES: dict[Label, bool] = {word: word == pair[0] for pair in _PAIRS for word in pair}
_BETWEEN_LETTERS = re.compile(r"(?<=[a-z])[\s_-]+(?=[a-z])")
_ACCENT = re.compile(r"(?<=[a-z])[\u0300-\u036f]+")
# What a column of numbers may hold now and then.
_AMONG_NUMBERS = {"unknown", "other", "none", "missing", "pending", "refused", "invalid"}


def other_spellings(key: Label, cells: set[Label]) -> set[Label]:
    """Such as ``non-smoker`` for ``nonsmoker`` or, in a column of answers, ``y`` for ``yes``."""
    if key in _IS_YES and cells <= _IS_YES.keys():
        return {cell for cell in cells - {key} if _IS_YES[cell] == _IS_YES[key]}
    if not isinstance(key, str) or len(bare := _bare(key)) < 4:
        return set()
    return {cell for cell in cells - {key} if isinstance(cell, str) and _bare(cell) == bare}


def is_mistaken(key: Label, cells: set[Label]) -> bool:
    """Whether a value that no cell has is plainly of another spelling, or another coding."""
    word, words = str(key), list(map(str, cells))
    for answers in map(set[Label], _PAIRS):
        if key in answers or not cells <= answers:
            continue
        is_near = word.isalpha() and difflib.get_close_matches(word, words, cutoff=0.8)
        if is_near or key in _IS_YES:
            return True
    if word.isalpha() and len(word) > 2 and sorted(word) in map(sorted, words):
        return True
    return bool(other_spellings(key, cells)) or _is_coded_otherwise(key, cells)


def _is_coded_otherwise(key: Label, cells: set[Label]) -> bool:
    """As ``male`` is beside ``M`` and ``F`` or beside 1 and 2, or the other way round."""
    texts = [cell for cell in cells if isinstance(cell, str)]
    if not isinstance(key, str):
        return len(cells) == sum(map(str.isalpha, texts)) > 1
    if not key.isalpha():
        return False
    if not texts:
        return len(cells) > 1 and len(key) > 2 and key not in _AMONG_NUMBERS
    if len(key) > 3:
        return key[0] in texts and all(len(text) == 1 for text in texts)
    return len(key) == 1 and min(map(len, texts)) > 3 and any(t[0] == key for t in texts)


def _bare(text: str) -> str:
    return _BETWEEN_LETTERS.sub("", _ACCENT.sub("", unicodedata.normalize("NFD", text)))
