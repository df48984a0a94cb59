"""Compressed files and zip archives of one table."""

import bz2
import contextlib
import gzip
import lzma
import re
import sys
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any

from phicut._errors import InputError, listed
from phicut._files import open_archive

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_RATIO = 2_000  # no table shrinks so far, in all its packings together
_GZIP_RATIO = 1_000  # gzip can do little more, and that only by repeating a few bytes
_STRETCH_BYTES = 2**27  # the ratio is checked on each, so that what came before cannot hide it
_PIECE_BYTES = 2**20

# By the bytes that a file starts with: what it is called, and what opens it.
_COMPRESSIONS: dict[bytes, tuple[str, Callable[[Any], Any]]] = {
    rb"BZh[1-9]1AY&SY": ("bzip2", bz2.open),
    rb"\xfd7zXZ\x00": ("xz", lzma.open),
    rb"\x28\xb5\x2f\xfd|P\*M\x18": ("zstd", zstd.open),
}


class _Meter:
    """Refuses a file that unpacks too far. ``outer`` is the ratio of any packing around it."""

    def __init__(self, packed: IO[bytes], name: str, most: int, outer: float = 1) -> None:
        self.packed, self.name = packed, name
        self.most, self.outer = (most, 1.0) if most * outer <= MAX_RATIO else (MAX_RATIO, outer)
        self.size = self.begun = 0

    def counted(self, piece: bytes) -> bytes:
        self.size += len(piece)
        if self.size >= _STRETCH_BYTES:
            if self.size * self.outer > self.most * (self.packed.tell() - self.begun):
                raise InputError(
                    f"{self.name} unpacks to over the limit of {self.most:,} times its size. "
                    "Check that it is a table, and unpack it first."
                )
            self.size, self.begun = 0, self.packed.tell()
        return piece


class LimitedGzip(gzip.GzipFile):
    """gzip that is undone as it is read, within the limit."""

    def __init__(self, packed: IO[bytes], name: str, outer: float) -> None:
        super().__init__(fileobj=packed, mode="rb")
        self._meter = _Meter(packed, name, _GZIP_RATIO, outer)

    def read(self, size: int | None = -1) -> bytes:
        return self._meter.counted(super().read(size))


def decompressed(path: Path, start: bytes, name: str) -> Iterator[bytes] | None:
    """The plain bytes of a file that begins with ``start``, or None if it is not compressed."""
    known = (how for signature, how in _COMPRESSIONS.items() if re.match(signature, start))
    return next((_decompress(path, name, *how) for how in known), None)


def _decompress(path: Path, name: str, kind: str, opener: Callable[[Any], Any]) -> Iterator[bytes]:
    with open(path, "rb") as packed, opener(packed) as plain:
        try:
            yield from map(_Meter(packed, name, MAX_RATIO).counted, pieces(plain))
        except (EOFError, OSError, lzma.LZMAError, zstd.ZstdError) as error:
            raise InputError(f"{name} is damaged {kind}: {error}. Copy it again.") from None


def pieces(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.read(_PIECE_BYTES), b"")


@contextlib.contextmanager
def open_zip(path: Path, name: str) -> Iterator[zipfile.ZipFile]:
    with open_archive(path, "a workbook or a zipped table", name) as archive:
        # With any other method, zipfile does not bound what one read unpacks to.
        methods = {member.compress_type for member in archive.infolist()}
        if methods - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            raise InputError(f"{name} is zipped by a method other than deflate. Unpack it first.")
        yield archive


def only_member(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    """The bytes of the archive's one file. What macOS adds does not count."""
    paths = (path for path in archive.namelist() if not path.endswith("/"))
    files = [path for path in paths if not PurePosixPath(path).name.startswith(".")]
    stored = all(path.endswith((".json", ".npy", ".npz", ".skops")) for path in files)
    if stored and {"schema.json", "model.json"} & {*files}:
        raise InputError(f"{name} is a saved model, and not a table. Give the file of rows here.")
    if len(files) != 1:
        raise InputError(
            f"{name} must hold one file, and holds {listed(files) if files else 'none'}. "
            "Unpack it, and name one file or the folder."
        )
    with archive.open(files[0]) as member:
        yield from pieces(member)
