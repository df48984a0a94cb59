"""Model files: a zip archive of the rule, a manifest, and the model.

phicut's own models are plain arrays. A user's learner is stored by skops, in the same archive.
No class of phicut's is stored, so its private names may change.
"""

import io
import json
import zipfile
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np

from phicut import _files
from phicut._arrays import Array
from phicut._errors import InputError
from phicut._estimator.auto.blend import Blend
from phicut._estimator.expectations import FeatureSummary
from phicut._estimator.inputs import Inputs
from phicut._estimator.storage import blends, learners
from phicut._files import PathLike, check_replaceable, open_archive, whole_file
from phicut._rules.base import serialised
from phicut._rules.foreign import refuse_foreign_model
from phicut._rules.storage import RULE_MEMBER, AnyRule, load_rule

FORMAT, FORMAT_VERSION = "phicut-model", 3
_MANIFEST, _SCHEMA = "model.json", "schema.json"
_MAX_JSON_BYTES = 2**28  # 256 MB, which bounds the memory that parsing takes


class ModelContents(NamedTuple):
    """What a model file holds."""

    estimator: Any
    rule: AnyRule
    inputs: Inputs
    classes: Array | None  # None for several labels
    response: str
    expected: Mapping[str, FeatureSummary] | None  # None unless the model learnt from a file


def write_model(model: ModelContents, path: PathLike) -> None:
    check_replaceable(path, "model")
    rule, own, expected = serialised(model.rule), isinstance(model.estimator, Blend), model.expected
    manifest = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "libraries": {name: version(name) for name in ("phicut", "scikit-learn", "skops")},
        "inputs": model.inputs._asdict(),
        "classes": None if model.classes is None else model.classes.tolist(),
        "response": model.response,
        "expected": None if expected is None else {n: e._asdict() for n, e in expected.items()},
    }
    content = io.BytesIO(b"" if own else learners.dumped(model.estimator))
    with zipfile.ZipFile(content, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        manifest["blend"] = blends.write(model.estimator, archive) if own else None
        archive.writestr(_MANIFEST, json.dumps(manifest, allow_nan=False))
        archive.writestr(RULE_MEMBER, rule)
        sizes = {member.filename: member.file_size for member in archive.infolist()}
    texts = max(sizes.get(name, 0) for name in (_MANIFEST, _SCHEMA))
    if sum(sizes.values()) > _files.MAX_UNPACKED_BYTES or texts > _MAX_JSON_BYTES:
        raise InputError("The model is too large to be opened again. Use fewer folds or classes.")
    with whole_file(path, "model") as file:
        file.write(content.getbuffer())


def read_model(path: PathLike, trusted: Iterable[str | type]) -> ModelContents:
    trusted = learners.type_names(trusted)
    with open(path, "rb") as file:
        refuse_foreign_model(path, file.read(256))
    if str(path).lower().endswith(".json") and not zipfile.is_zipfile(path):
        raise InputError(f"{path} is no model. If it is a rule, open it with phicut.load_rule.")
    with open_archive(path, "a phicut model") as archive:
        manifest = _read_json(archive, _MANIFEST)
        if manifest.get("format") != FORMAT or type(manifest.get("version")) is not int:
            raise InputError(f"{path} is not a phicut model. Make one with phicut fit.")
        if manifest["version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} has model format version {manifest['version']}, newer than the "
                f"{FORMAT_VERSION} that this phicut reads. Upgrade phicut."
            )
        rule = load_rule(path)
        try:
            return _contents(path, archive, manifest, rule, trusted)
        except (InputError, MemoryError):
            raise
        except Exception as error:  # a damaged file, or another library's objects, may fail anyhow
            raise _unusable(path, manifest, error) from None


def _contents(
    path: PathLike, archive: zipfile.ZipFile, manifest: Any, rule: AnyRule, trusted: list[str]
) -> ModelContents:
    classes = None if manifest["classes"] is None else np.array(manifest["classes"])
    if manifest["version"] == 1:
        from phicut._estimator.storage import format_1

        inputs = Inputs(list(map(str, manifest["features"])), len(manifest["features"]))
        estimator = format_1.read(manifest, _read_json(archive, _SCHEMA), archive, classes)
        response, expected = "predict_proba", manifest.get("expected", {})
    else:
        inputs = Inputs(**manifest["inputs"])
        response, expected = manifest["response"], manifest["expected"]
        if manifest["blend"] is None:
            estimator = learners.loaded(path, trusted, classes, response)
        else:
            estimator = blends.read(manifest["blend"], archive, classes)
    if response not in ("predict_proba", "decision_function"):
        raise ValueError("it names no kind of scores")
    if isinstance(estimator, Blend):
        blends.check(estimator, inputs.width or 0)
    expected = expected and {name: FeatureSummary(**each) for name, each in expected.items()}
    return ModelContents(estimator, rule, inputs, classes, response, expected)


def _read_json(archive: zipfile.ZipFile, name: str) -> dict[str, Any]:
    with archive.open(name) as member:
        try:
            document = json.loads(member.read(_MAX_JSON_BYTES))
        except (ValueError, RecursionError):
            document = None
    if not isinstance(document, dict):
        raise zipfile.BadZipFile(f"its {name} is unreadable, or over 256 MB")
    return document


def _unusable(path: PathLike, manifest: dict[str, Any], error: Exception) -> InputError:
    remedy, libraries = "It is damaged: restore it", manifest.get("libraries")
    if manifest.get("blend", True) is None and isinstance(libraries, dict):
        then = {name: libraries.get(name) for name in ("scikit-learn", "skops")}
        if differing := [f"{n}=={v}" for n, v in then.items() if v not in (None, version(n))]:
            remedy = f"It was saved with other libraries: install {' and '.join(differing)}"
        if isinstance(error, ImportError | AttributeError):
            remedy = "Install or define the learner as it was when it was saved"
    cause = str(error).partition("\n")[0]
    return InputError(
        f"The model in {path} cannot be used ({cause}). {remedy}, or fit it again. "
        "phicut.load_rule still reads its rule."
    )
