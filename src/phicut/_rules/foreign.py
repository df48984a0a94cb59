"""Telling another library's model file from a damaged one of phicut's. None of it is loaded."""

import re
import zipfile

from phicut._errors import InputError
from phicut._files import ZIP, PathLike, open_archive

_PICKLE = re.compile(rb"\x80[\x02-\x05]|c[\w.]+\n\w+\n")  # the later protocols, or the first two
_PICKLE_SUFFIXES = ".pkl", ".pickle", ".joblib"  # which joblib keeps when it compresses
_COMPRESSED = b"\x78", b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x5d\x00", b"\x04\x22"
_REMEDY = (
    "Load it in Python, and save phicut.PlugInClassifier(FrozenEstimator(model)).fit(X, y), with "
    "held-out rows, by its save method. Or write its scores to a table, and use phicut tune."
)


def refuse_foreign_model(path: PathLike, head: bytes) -> None:
    """``head`` is the start of the file, which as a pipe can be read only once."""
    is_named_so = str(path).lower().endswith(_PICKLE_SUFFIXES)
    if _PICKLE.match(head) or (is_named_so and head.startswith(_COMPRESSED)):
        raise InputError(
            f"{path} is a pickle, which phicut does not open, since that would run any code in "
            f"it. If it holds a PlugInClassifier or a rule, load it in Python and call its save "
            f"method. Any other model has no rule yet. {_REMEDY}"
        )
    if head.startswith(ZIP) and zipfile.is_zipfile(path):
        with open_archive(path, "a phicut model") as archive:
            members = set(archive.namelist())
        if "schema.json" in members and not members & {"model.json", "rule.json"}:
            raise InputError(f"{path} is an estimator that skops saved, with no rule. {_REMEDY}")
