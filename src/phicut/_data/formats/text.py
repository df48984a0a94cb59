"""A text file as blocks of whole lines in UTF-8, whatever its encoding."""

import codecs
import re
from collections.abc import Iterator

from phicut._data.formats.file import InputFile
from phicut._errors import InputError, refusal

MAX_LINE_BYTES = 16 * 2**20  # far beyond any row, so a file with no line ends is refused early
BLOCK_BYTES = 8 * 2**20  # enough for Polars to parse in parallel, and little to hold

_FROM_NON_ASCII = re.compile(rb"[\x80-\xff][^\r\n]*")  # to the end of the line


class Text:
    """A file's text. ``encoding`` is None for as long as every byte read has been ASCII."""

    def __init__(self, file: InputFile, encoding: str | None) -> None:
        self.file, self.name = file, file.name
        with file.open() as opened:
            start = opened.read(4)
        # The byte order mark is kept, so that a copy can begin with it.
        self.mark, marked = _byte_order_mark(start)
        self.encoding = _known(marked or encoding)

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
            except UnicodeError as error:
                raise self._undecodable(error) from None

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
            raise refusal(
                f"{self.name} holds NUL bytes. It is UTF-16 with no byte order mark, or not text.",
                "Give {encoding:utf-16-le} or {encoding:utf-16-be}, or save it again as CSV in "
                "UTF-8.",
            )
        if decoded or block.isascii():
            return block
        if self.encoding is None and (first := _FROM_NON_ASCII.search(block)):
            # One line settles it, so that a file which is UTF-8 only at first is refused.
            self.encoding = _detected(first[0])
        text = block.decode(self.encoding or "ascii")
        return block if self.encoding == "utf-8" else text.encode()

    def _undecodable(self, error: UnicodeError) -> InputError:
        cause = f"{self.name} is not wholly {self.encoding or 'UTF-8 or cp1252'} text"
        if isinstance(error, UnicodeDecodeError):
            cause += f": it holds {error.object[max(error.start - 15, 0) : error.end + 15]!r}"
        return refusal(f"{cause}.", "Name its {encoding}, or save it all again as UTF-8.")


def _byte_order_mark(start: bytes) -> tuple[bytes, str | None]:
    if start.isascii():  # as most files are, and they need not load the library
        return b"", None
    from bs4.dammit import EncodingDetector

    rest, encoding = EncodingDetector.strip_byte_order_mark(start)
    return start[: len(start) - len(rest)], encoding


def _detected(line: bytes) -> str | None:
    from bs4 import UnicodeDammit

    # Any bytes are Latin-1, so the library never goes on to a guess by whatever else is installed.
    # After the space, the line cannot be taken to begin with a byte order mark.
    read = UnicodeDammit(b" " + line, user_encodings=["utf-8", "cp1252", "latin-1"])
    return None if read.original_encoding == "latin-1" else read.original_encoding


def _known(encoding: str | None) -> str | None:
    if encoding is None:
        return None
    try:
        "".encode(encoding)
        name = codecs.lookup(encoding).name
    except (LookupError, UnicodeError):
        raise refusal(f"No encoding is called {encoding!r}.", "Try {encoding:cp1252}.") from None
    return {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}.get(name, name)
