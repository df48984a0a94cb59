"""A text file as blocks of whole lines in UTF-8, whatever its encoding."""

import codecs
from collections.abc import Iterator

from phicut._errors import InputError
from phicut._sources.origin import Origin

MAX_LINE_BYTES = 16 * 2**20
BLOCK_BYTES = 8 * 2**20

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


class Text:
    def __init__(self, origin: Origin, encoding: str | None) -> None:
        self.origin, self.name = origin, origin.name
        start = origin.start(4096)
        self.mark = next((mark for mark in _MARKS if start.startswith(mark)), b"")
        # None while every byte has been ASCII, which UTF-8 and cp1252 read alike.
        self.encoding = _MARKS.get(self.mark) or _known(encoding) or _wide_encoding(start)

    def blocks(self, size: int | None = None) -> Iterator[bytes]:
        rest, lines_seen = b"", False
        for piece in self._pieces(size or BLOCK_BYTES):
            # A final CR may be the first half of CRLF.
            end = piece.rfind(b"\n") + 1 or piece.rfind(b"\r", 0, -1) + 1
            if end:
                yield self._as_utf8(b"".join([rest, memoryview(piece)[:end]]))
                rest, lines_seen = piece[end:], True
            else:
                rest += piece
            if len(rest) > MAX_LINE_BYTES:
                raise self.line_too_long("A line" if lines_seen else "Line 1")
        if rest:
            yield self._as_utf8(rest)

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

    def _pieces(self, size: int) -> Iterator[bytes]:
        encoding = self.encoding or ""
        self._transcoded = encoding not in ("", "utf-8")
        decoder = codecs.getincrementaldecoder(encoding)() if self._transcoded else None
        with self.origin.open() as file:
            file.read(len(self.mark))
            try:
                while piece := file.read(size):
                    yield decoder.decode(piece).encode() if decoder else piece
                if decoder:
                    decoder.decode(b"", final=True)
            except UnicodeError:
                raise self._undecodable(encoding) from None

    def _as_utf8(self, block: bytes) -> bytes:
        if b"\0" in block:
            raise InputError(
                f"{self.name} holds NUL bytes, so it is not text. Save it as CSV or Parquet, or "
                "give --encoding."
            )
        if self._transcoded or block.isascii():
            return block
        for encoding in [self.encoding] if self.encoding else ["utf-8", "cp1252"]:
            try:
                text = block.decode(encoding)
            except UnicodeDecodeError:
                continue
            self.encoding = encoding
            return block if encoding == "utf-8" else text.encode()
        raise self._undecodable(self.encoding or "UTF-8 or cp1252")

    def _undecodable(self, encoding: str) -> InputError:
        return InputError(
            f"{self.name} is not wholly {encoding} text. Name its encoding with --encoding, "
            "or save it again as UTF-8."
        )


def _known(encoding: str | None) -> str | None:
    if encoding is None:
        return None
    try:
        "".encode(encoding)
        name = codecs.lookup(encoding).name
    except (LookupError, UnicodeError):
        raise InputError(f"Unknown --encoding {encoding!r}. Try utf-8, utf-16 or cp1252.") from None
    return {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}.get(name, name)


def _wide_encoding(start: bytes) -> str | None:
    """Without a mark, UTF-16 shows as a zero in every other byte."""
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) <= len(start) / 4 or min(even, odd) > len(start) / 50:
        return None
    return "utf-16-le" if odd > even else "utf-16-be"
