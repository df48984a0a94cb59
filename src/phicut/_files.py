"""Writing files whole or not at all, opening archives, and strict JSON."""

import contextlib
import errno
import json
import math
import os
import re
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Literal

import numpy as np

from phicut._errors import InputError

if TYPE_CHECKING:
    from zipfile import ZipFile

PathLike = str | os.PathLike[str]
FileKind = Literal["rule", "model", "page", "table"]

ZIP = b"PK\x03\x04"
MAX_UNPACKED_BYTES = 2 * 2**30  # far above any real workbook or model, and within memory
_MOST_LINKS = 40  # as many as Linux follows
_MOST_PARSED = 2**25  # bytes, which no rule exceeds
_RULE_START = re.compile(rb'\s*\{\s*"format"\s*:\s*"phicut-rule"')
_PAGE_START = re.compile(
    rb"<!doctype html>.*default-src 'none'.*"
    rb'(<meta name="generator" content="phicut">|<title>Decision rule</title>)',  # or an older one
    re.DOTALL,
)


def descriptor_of(path: PathLike) -> int | None:
    """The open descriptor that a path such as /dev/stdout or /dev/fd/3 stands for, if any."""
    link, descriptors = Path(path), os.path.realpath("/dev/fd")
    for _ in range(_MOST_LINKS):
        if link.name.isdecimal() and os.path.realpath(link.parent) == descriptors:
            return int(link.name)
        if not link.is_symlink():
            break
        link = link.parent / link.readlink()
    return None


def is_replaced(path: PathLike) -> bool:
    """Whether writing there makes a new file. A device, a pipe or a descriptor is written to."""
    return descriptor_of(path) is None and (os.path.isfile(path) or not os.path.exists(path))


def is_read_only(path: PathLike) -> bool:
    """Whether a file is marked so. Renaming over it would succeed, as would anything by root."""
    if not os.path.isfile(path) or descriptor_of(path) is not None:
        return False
    return not (os.access(path, os.W_OK) and os.stat(path).st_mode & 0o222)


def check_replaceable(path: PathLike, kind: FileKind) -> None:
    """Refuse to replace a file of another kind, which is most likely a slip of the name."""
    if not (is_replaced(path) and os.path.exists(path) and os.path.getsize(path)):
        return
    if (found := _kind_of(path)) != kind:
        held = f"is not a phicut {kind}" if found == "table" else f"is a phicut {found}"
        raise InputError(
            f"{os.fspath(path)} {held}, and writing the {kind} there would destroy it. "
            "Choose another name, or delete that file first."
        )


def _kind_of(path: PathLike) -> FileKind:
    """By its content. Whatever phicut did not make may be a table."""
    with open(path, "rb") as file:
        start = file.read(1024)
        if _PAGE_START.match(start):
            return "page"
        if _RULE_START.match(start):  # even if the rest is damaged
            return "rule"
        if start.lstrip().startswith(b"{") and os.path.getsize(path) <= _MOST_PARSED:
            with contextlib.suppress(ValueError, RecursionError):  # another tool may sort the keys
                if json.loads(start + file.read()).get("format") == "phicut-rule":
                    return "rule"
    if start.startswith(ZIP):
        with contextlib.suppress(InputError), open_archive(path, "a model") as archive:
            if {"model.json", "rule.json"} <= set(archive.namelist()):
                return "model"
    return "table"


@contextlib.contextmanager
def whole_file(path: PathLike, kind: FileKind) -> Iterator[BinaryIO]:
    """Open a file that appears at ``path`` only once the block has ended well."""
    if not is_replaced(path):
        # Opening a descriptor anew would empty a file that the shell is appending to.
        descriptor = descriptor_of(path)
        with open(path if descriptor is None else os.dup(descriptor), "wb") as file:
            yield file
        return
    if is_read_only(path):
        raise PermissionError(errno.EACCES, "The file is read-only", os.fspath(path))
    check_replaceable(path, kind)
    target = Path(path).resolve()
    draft = target.with_name(f".phicut-{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


@contextlib.contextmanager
def open_archive(path: PathLike, kind: str, name: str = "") -> Iterator["ZipFile"]:
    """Open a zip file, unless it would unpack to too much. Its reader stops at stated sizes."""
    import zipfile
    import zlib

    name = name or os.fspath(path)
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"{name} unpacks to over the limit of {MAX_UNPACKED_BYTES // 2**30} GB. "
                    f"Check that it is {kind}, or make a smaller one."
                )
            yield archive
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError) as error:
        raise InputError(
            f"{name} is not {kind}, or is damaged: {error}. Restore it, or save it again."
        ) from None


def distinct_entries(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON object, refused if it repeats a name, since `json` would keep the last in silence."""
    entries = dict(pairs)
    if len(entries) < len(pairs):
        raise ValueError("a name is repeated")
    return entries


def plain(value: Any) -> Any:
    """Turn a value into what strict JSON holds: infinities become text, and NaN None."""
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return str(value) if isinstance(value, str) else value
