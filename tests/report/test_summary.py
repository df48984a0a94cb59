import pytest

from phicut._report.summary import Sections

BASE = Sections(first=["a"], second=[], third=["c", "d"])


def test_a_section_is_replaced_where_it_stands():
    assert list(BASE.replacing(second=["b"], first=[])) == ["b", "c", "d"]
    assert list(BASE) == ["a", "c", "d"]


def test_a_section_is_added_or_moved_after_another():
    assert list(BASE.adding("second", new=["x"], more=["y"])) == ["a", "x", "y", "c", "d"]
    assert list(BASE.adding("third", first=["z"])) == ["c", "d", "z"]


def test_a_misspelt_section_is_not_lost_in_silence():
    with pytest.raises(KeyError):
        BASE.replacing(frist=["a"])
    with pytest.raises(ValueError, match="not in list"):
        BASE.adding("frist", new=["a"])
