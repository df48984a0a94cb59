"""Bytes become the text that was saved, and go back as they came."""

from pathlib import Path

import pytest
from table_files import BEST, TUNE, read, save

from phicut._data.formats import text
from phicut._data.formats.opening import open_table
from phicut._data.table import ReadOptions

WORDS = ["é", "ÉÀÇ", "Ã", "€5", "½", "“q”"]
SAVED = [("", name) for name in ("utf-8", "cp1252")]
SAVED += [("\ufeff", f"utf-{name}") for name in ("8", "16-le", "16-be", "32-le", "32-be")]


@pytest.mark.parametrize(("mark", "encoding"), SAVED)
@pytest.mark.parametrize("word", WORDS)
def test_a_small_file_is_read_as_it_was_saved(cli, mark, encoding, word):
    for rows in (1, 40):
        save((mark + "name,risk\n" + f"{word},0.9\n" * rows).encode(encoding))
        assert read("file")["name"].to_list() == [word] * rows


def test_sound_utf8_is_never_taken_for_cp1252(cli):
    assert read(save("name,y,risk\nα≥β,0,0.876\nx,1,0.953\n"))["name"][0] == "α≥β"


@pytest.mark.parametrize(("mark", "encoding"), SAVED)
def test_a_late_accent_settles_how_apply_writes(cli, monkeypatch, mark, encoding):
    monkeypatch.setattr(text, "BLOCK_BYTES", 2**14)
    BEST.rule.save("rule")
    rows = ["a,0.9"] * 20_000 + ["é,0.9"]
    save((mark + "\n".join(["name,risk", *rows, ""])).encode(encoding))
    cli("apply", "rule", "file", "--score", "risk", "--prediction-name", "ü", "--out", "out")
    expected = mark + "name,risk,ü\n" + "".join(f"{row},True\n" for row in rows)
    assert Path("out").read_bytes().lower() == expected.encode(encoding).lower()


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_with_no_mark_is_read_once_it_is_named(cli, encoding):
    save("name,sick,risk\né,0,0.1\nb,1,0.9\n".encode(encoding))
    assert f"--encoding {encoding}" in cli.error("tune", "file", *TUNE)
    table = open_table("file", ReadOptions(encoding=encoding))
    assert table.whole(["name"])["name"].to_list() == ["é", "b"]


@pytest.mark.parametrize("between", [0, 20_000])
def test_a_file_that_is_utf8_only_at_first_is_refused(cli, monkeypatch, between):
    monkeypatch.setattr(text, "BLOCK_BYTES", 2**14)
    first = "name,sick,risk\nZoë,0,0.1\n" + "a,1,0.5\n" * between
    save(first.encode() + "Zoë,1,0.9\n".encode("cp1252"))
    told = cli.error("tune", "file", *TUNE)
    assert "not wholly utf-8" in told
    assert r"Zo\xeb,1" in told


def test_a_guess_by_another_library_is_never_asked_for(cli, monkeypatch):
    monkeypatch.setattr("bs4.dammit.chardet_module", object())  # which has no detect
    assert "--encoding" in cli.error("tune", save("name,sick,risk\n、,0,1\n".encode("sjis")), *TUNE)


@pytest.mark.parametrize("cell", [b"\x81", b"\0"])
def test_what_is_not_text_is_refused(cli, cell):
    assert "--encoding" in cli.error("tune", save(b"name,sick,risk\n" + cell + b",0,1\n"), *TUNE)
