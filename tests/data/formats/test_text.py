"""Bytes become the text that was saved, and go back as they came."""

from pathlib import Path

import pytest
from table_files import BEST, TUNE, read, save

from phicut._data.formats import text

WORDS = ["é", "ÉÀÇ", "Ã", "€5", "½", "“q”"]
SAVED = [("", name) for name in ("utf-8", "cp1252", "utf-16-le", "utf-16-be")]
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


@pytest.mark.parametrize("cell", [b"\x81", b"\0"])
def test_what_is_not_text_is_refused(cli, cell):
    assert "--encoding" in cli.error("tune", save(b"name,sick,risk\n" + cell + b",0,1\n"), *TUNE)
