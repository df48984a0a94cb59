"""What the files of SPSS and SAS state, and pyreadstat does not pass on."""

import mmap
import re
import struct
from collections.abc import Sequence

from phicut._data.formats.file import InputFile

_CARD = 80  # transport and portable files are made of lines of this length
_OBSERVATIONS = re.compile(rb"HEADER RECORD\*{7}OBS(?:V8| {2}) {3}HEADER RECORD!{7}(.{32})", re.S)
_PORTABLE_WEIGHT = re.compile(rb"SPSSPORT.*?4[0-9A-T]+/(?:5[0-9A-T]+/)?6([0-9A-T]+)/(.{1,64})")
_SAV_LAYOUT, _SAV_WEIGHT, _SAV_VARIABLES = 64, 76, 176  # where each is in the file


def weight(file: InputFile, reader: str, numeric: Sequence[str]) -> str | None:
    """Which of the numeric columns SPSS's WEIGHT BY names, if any."""
    with file.open() as opened:
        if reader == "read_por":
            found = _PORTABLE_WEIGHT.search(re.sub(rb"[\r\n]", b"", opened.read(16 * _CARD)))
            name = found[2][: int(found[1], 30)].decode("latin-1") if found else None
            return name if name in numeric else None
        if reader != "read_sav":
            return None
        header = opened.read(_SAV_VARIABLES)
        order = "<" if header[_SAV_LAYOUT] else ">"
        # The weight is given as a place among the records of variables, of which a text has many.
        seen, text_width = 0, None
        for _ in range(struct.unpack_from(f"{order}i", header, _SAV_WEIGHT)[0]):
            record, text_width, labelled, n_missing = struct.unpack(
                f"{order}4i16x", opened.read(32)
            )
            if record != 2:
                return None
            label = struct.unpack(f"{order}i", opened.read(4))[0] if labelled else 0
            opened.seek(label + -label % 4 + 8 * abs(n_missing), 1)
            seen += text_width == 0
        return numeric[seen - 1] if text_width == 0 else None


def ends_early(file: InputFile, reader: str, row_bytes: int) -> bool:
    """For the two formats whose rows the library reads until the file ends."""
    if reader not in ("read_por", "read_xport"):
        return False
    with file.open() as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if reader == "read_por":
            return not content[-2 * _CARD :].rstrip(b"\r\n \x1a\0").endswith(b"Z")
        if len(content) % _CARD or not (found := _OBSERVATIONS.search(content)):
            return True
        start, stated = found.end(), found[1][:15].strip()  # only version 8 states a count
        del found  # which would keep the map open
        n_whole, rest = divmod(len(content) - start, row_bytes)
        padding = content[len(content) - rest :]
        return bool(padding.strip(b" ")) or (stated.isdigit() and int(stated) > n_whole)
