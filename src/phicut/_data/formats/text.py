"""A text file as blocks of whole lines in UTF-8, whatever its encoding."""

import codecs
import math
from collections.abc import Iterator

from phicut._data.formats.file import InputFile
from phicut._errors import InputError, refusal

MAX_LINE_BYTES = 16 * 2**20  # far beyond any row, so a file with no line ends is refused early
BLOCK_BYTES = 8 * 2**20  # enough for Polars to parse in parallel, and little to hold

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


class Text:
    """A file's text. ``encoding`` is None for as long as every byte read has been ASCII."""

    def __init__(self, file: InputFile, encoding: str | None) -> None:
        self.file, self.name = file, file.name
        with file.open() as opened:
            start = opened.read(4096)
        # The byte order mark is kept, so that a copy can begin with it.
        self.mark = next((mark for mark in _MARKS if start.startswith(mark)), b"")
        self.encoding = _MARKS.get(self.mark) or _known(encoding) or _unmarked_utf16(start)

    def blocks(self, size: int | None = None) -> Iterator[bytes]:
        """Whole lines in UTF-8, about ``size`` bytes at a time."""
        encoding, rest, which = self.encoding or "utf-8", b"", "Line 1"
        decoder = None if encoding == "utf-8" else codecs.getincrementaldecoder(encoding)()
        with self.file.open() as file:
            file.read(len(self.mark))
            try:
                while piece := file.read(size or BLOCK_BYTES):
                    piece = decoder.decode(piece).encode() if decoder else piece
                    # A final CR may be the first half of CRLF.
                    if end := piece.rfind(b"\n") + 1 or piece.rfind(b"\r", 0, -1) + 1:
                        block = b"".join([rest, memoryview(piece)[:end]])
                        yield self._as_utf8(block, decoded=bool(decoder))
                        rest, which = b"", "A line"
                    rest += piece[end:]
                    if len(rest) > MAX_LINE_BYTES:
                        raise self.line_too_long(which)
                if decoder:
                    decoder.decode(b"", final=True)
                if rest:
                    yield self._as_utf8(rest, decoded=bool(decoder))
            except UnicodeError:
                cause = f"{self.name} is not wholly {self.encoding or 'UTF-8 or cp1252'} text."
                raise refusal(cause, "Name its {encoding}, or save it again as UTF-8.") from None

    def lines(self, size: int | None = None) -> Iterator[tuple[int, str]]:
        """Each line with its ending, after its number."""
        lines = (line for block in self.blocks(size) for line in block.splitlines(keepends=True))
        return enumerate((line.decode() for line in lines), 1)

    def line_too_long(self, which: str) -> InputError:
        return InputError(
            f"{which} of {self.name} is over the limit of {MAX_LINE_BYTES // 2**20} MB. "
            "Check that the file is a table, with a line end after each row and no open quote."
        )

    def encode(self, block: bytes) -> bytes:
        """Back from UTF-8 to the file's own encoding."""
        if self.encoding in (None, "utf-8"):
            return block
        try:
            return block.decode().encode(self.encoding or "")
        except UnicodeEncodeError as error:
            raise InputError(
                f"{self.name} is in {self.encoding}, which cannot hold "
                f"{error.object[error.start]!r}. Save the file as UTF-8."
            ) from None

    def _as_utf8(self, block: bytes, *, decoded: bool) -> bytes:
        if b"\0" in block:
            cause = f"{self.name} holds NUL bytes, so it is not text."
            raise refusal(cause, "Save it as CSV or Parquet, or give {encoding}.")
        if decoded or block.isascii():
            return block
        self.encoding = self.encoding or _detected(block)
        text = block.decode(self.encoding or "ascii")
        return block if self.encoding == "utf-8" else text.encode()


def _detected(block: bytes) -> str | None:
    from charset_normalizer import from_bytes

    # Cells are not prose, so no reading is ruled out for looking odd. The library's own ranking
    # takes some sound UTF-8 for cp1252. The shortest reading is UTF-8 wherever that is sound.
    readings = from_bytes(block, cp_isolation=["utf_8", "cp1252"], threshold=math.inf)
    return _known(min(readings, key=lambda r: len(str(r))).encoding) if readings else None


def _known(encoding: str | None) -> str | None:
    if encoding is None:
        return None
    try:
        "".encode(encoding)
        name = codecs.lookup(encoding).name
    except (LookupError, UnicodeError):
        raise refusal(f"No encoding is called {encoding!r}.", "Try {encoding:cp1252}.") from None
    return {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}.get(name, name)


def _unmarked_utf16(start: bytes) -> str | None:
    """UTF-16 shows as a zero in every other byte. charset-normalizer may mistake the byte order.

    Over half of the characters must have a zero on one side, and hardly any on the other.
    """
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) <= len(start) / 4 or min(even, odd) > len(start) / 50:
        return None
    return "utf-16-le" if odd > even else "utf-16-be"
