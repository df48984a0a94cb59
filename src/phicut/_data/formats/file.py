"""A file's bytes: from a path or a pipe, unpacked if they are compressed."""

import contextlib
import gzip
import os
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, cast

from phicut._data.formats.packing import LimitedGzip, decompressed, only_member, open_zip, pieces
from phicut._errors import InputError
from phicut._files import ZIP, PathLike

# The member that makes a zip file a workbook.
XLSX_PART, ODS_PART = "[Content_Types].xml", "content.xml"
_GZIP = b"\x1f\x8b"
_START_BYTES = 512  # more than any signature takes


class InputFile:
    """A file or a pipe, whose plain bytes can be read any number of times.

    gzip is quick enough to undo on each pass. Any other packing is undone once, into a copy.
    """

    def __init__(self, path: PathLike) -> None:
        self.name = "standard input" if path == "-" else os.fspath(path)
        self.path = Path(path)
        if path == "-":
            self._spool(pieces(sys.stdin.buffer))
        elif not self.path.exists():
            raise InputError(f"There is no file {self.name}. Check the path.")
        elif not self.path.is_file():
            with open(path, "rb") as pipe:
                self._spool(pieces(pipe))
        self._packed_size = self.path.stat().st_size
        self._look()
        if not self.gzipped and (plain := decompressed(self.path, self.start, self.name)):
            self._spool(plain)
            self._look()
        if self.members and not self.members & {XLSX_PART, ODS_PART}:
            with open_zip(self.path, self.name) as archive:
                self._spool(only_member(archive, self.name))
            self._look()

    def _look(self) -> None:
        """Note the first plain bytes and, of a zip file, the names in it."""
        with open(self.path, "rb") as file:
            self.gzipped = file.read(len(_GZIP)) == _GZIP
        with self.open() as plain:
            self.start = plain.read(_START_BYTES)
        self.members: set[str] = set()
        if self.starts_with(ZIP):
            self.unpack()
            with open_zip(self.path, self.name) as archive:
                self.members = set(archive.namelist())

    def unpack(self) -> None:
        """Make ``path`` the plain bytes, for a reader that must seek."""
        if self.gzipped:
            with self.open() as file:
                self._spool(pieces(file))
            self.gzipped = False

    def _spool(self, content: Iterable[bytes]) -> None:
        """Keep a copy while this object lives, and read that from here on."""
        handle, name = tempfile.mkstemp(prefix="phicut-")
        weakref.finalize(self, Path(name).unlink, missing_ok=True)
        with open(handle, "wb") as copy:
            copy.writelines(content)
        self.path = Path(name)

    @contextlib.contextmanager
    def open(self) -> Iterator[BinaryIO]:
        try:
            with open(self.path, "rb") as file:
                if not self.gzipped:
                    yield file
                    return
                outer = self.path.stat().st_size / self._packed_size
                with LimitedGzip(file, self.name, outer) as plain:
                    yield cast(BinaryIO, plain)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{self.name} is damaged gzip: {error}. Copy it again.") from None

    def starts_with(self, signature: bytes) -> bool:
        return self.start.startswith(signature)
