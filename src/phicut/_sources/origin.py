"""A file's bytes: from a path or a pipe, unpacked if they are gzip."""

import contextlib
import gzip
import os
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, cast

from phicut._errors import InputError
from phicut._files import PathLike


class Origin:
    def __init__(self, path: PathLike) -> None:
        self.name = "standard input" if path == "-" else os.fspath(path)
        self.path = Path(path)
        if path == "-":
            self._spool(sys.stdin.buffer)
        elif not self.path.exists():
            raise InputError(f"There is no file {self.name}. Check the path.")
        elif not self.path.is_file():
            with open(path, "rb") as pipe:
                self._spool(pipe)
        with open(self.path, "rb") as file:
            self.packed = file.read(2) == b"\x1f\x8b"

    def unpack(self) -> None:
        """Make ``path`` the plain bytes, for a reader that must seek."""
        if self.packed:
            with self.open() as file:
                self._spool(file)
            self.packed = False

    def _spool(self, stream: BinaryIO) -> None:
        """A pipe can be read only once, so keep a copy while this object lives."""
        handle, name = tempfile.mkstemp(prefix="phicut-")
        self.path = Path(name)
        weakref.finalize(self, self.path.unlink, missing_ok=True)
        with open(handle, "wb") as copy:
            shutil.copyfileobj(stream, copy)

    @contextlib.contextmanager
    def open(self) -> Iterator[BinaryIO]:
        try:
            with gzip.open(self.path) if self.packed else open(self.path, "rb") as file:
                yield cast(BinaryIO, file)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{self.name} is damaged gzip: {error}. Copy it again.") from None

    def start(self, size: int) -> bytes:
        with self.open() as file:
            return file.read(size)
