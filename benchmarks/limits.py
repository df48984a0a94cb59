"""How much CPU time and memory the command takes to refuse a file that is past a limit."""

import bz2
import io
import lzma
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

MB = 2**20


def rezipped(content, name, pieces):
    """An archive with one member replaced."""
    out = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(content)) as source,
        zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy,
    ):
        for other in set(source.namelist()) - {name}:
            copy.writestr(other, source.read(other))
        with copy.open(name, "w", force_zip64=True) as member:
            member.writelines(pieces)
    return out.getvalue()


def write_files(folder):
    import pandas as pd
    import pyreadstat

    from phicut._data.formats.packing import zstd

    frame = pd.DataFrame({"y": [0, 1], "s": [0.25, 0.5]})

    def saved(engine):
        frame.to_excel(out := io.BytesIO(), engine=engine, index=False)
        return out.getvalue()

    rows, xlsx, ods = b"0,1\n" * (MB // 4), saved("openpyxl"), saved("odf")
    content = zipfile.ZipFile(io.BytesIO(ods)).read("content.xml")
    repeat = b'<table:table-row table:number-rows-repeated="999999999"'
    row = b"<row>" + b"<c><v>1</v></c>" * 1024 + b"</row>"
    files = {
        "bzip2, 10 GB": bz2.compress(rows * 4) * 2560,
        "xz, 10 GB": lzma.compress(rows * 16, preset=1) * 640,
        "zstd, 10 GB": zstd.compress(rows * 16) * 640,
        "zip, over 2 GB": rezipped(b"PK\5\6" + bytes(18), "a.csv", [rows] * 2049),
        "xlsx, over 2^25 cells": rezipped(xlsx, "xl/worksheets/sheet1.xml", [
            b'<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">',
            b'<dimension ref="A1"/><sheetData>', *[row] * 33_000, b"</sheetData></worksheet>",
        ]),
        "ods, repeated rows": rezipped(
            ods, "content.xml", [content.replace(b"<table:table-row", repeat)]
        ),
        "ods, over 128 MB": rezipped(ods, "content.xml", [content, *[b" " * MB] * 129]),
        "xls, over 256 MB": b"\xd0\xcf\x11\xe0" + bytes(256 * MB),
        "JSON array, over 256 MB": b"[" + b'{"y": 0, "s": 1},\n' * (15 * MB),
        "JSON Lines, a new name a row": b"".join(b'{"k%d": 1}\n' % at for at in range(20_000)),
    }  # fmt: skip
    for name, packed in files.items():
        (folder / name).write_bytes(packed)
    large = pd.DataFrame(0, range(2**20 + 1), [f"c{at}" for at in range(64)], dtype="int8")
    large.to_stata(folder / "Stata, over 2^26 cells", write_index=False)
    pyreadstat.write_xport(frame, path := folder / "SAS transport, over 2^26 cells")
    os.truncate(path, 600 * MB)


def main():
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, since a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, __file__, folder], check=True)
        for path in sorted(Path(folder).iterdir()):
            command = [sys.executable, "-m", "phicut", "tune", path, "--label", "y", "--score", "s"]
            with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
                told = process.stderr.read()
                usage = os.wait4(process.pid, 0)[2]
            assert "over the limit" in told, told
            seconds = usage.ru_utime + usage.ru_stime
            print(f"{path.name:32} {seconds:5.1f} s {usage.ru_maxrss / 1024:5.0f} MB", flush=True)


if __name__ == "__main__":
    write_files(Path(sys.argv[1])) if sys.argv[1:] else main()
