"""phicut's own models in a file: JSON, which names an .npy member for each array."""

import io
import zipfile
from dataclasses import asdict
from typing import Any

import numpy as np
from scipy import sparse

from phicut._arrays import Array
from phicut._estimator.auto.blend import Blend, Mix
from phicut._estimator.auto.encoding import Encoder
from phicut._estimator.auto.fitted import KINDS, ArrayModel
from phicut._estimator.auto.trees import Trees
from phicut._estimator.responses import each_model


def write(blend: Blend, archive: zipfile.ZipFile) -> dict[str, Any]:
    """Add the arrays to the archive, and return the JSON."""

    def stored(part: Array | Trees) -> Any:
        if isinstance(part, Trees):
            return {name: stored(array) for name, array in part._asdict().items()}
        name = f"arrays/{len(archive.filelist)}.npy"
        with archive.open(name, "w", force_zip64=True) as member:
            np.save(member, part, allow_pickle=False)
        return name

    def entry(model: ArrayModel) -> dict[str, Any]:
        return {"kind": model.kind, **{name: stored(part) for name, part in vars(model).items()}}

    encoder = asdict(blend.encoder)
    if not encoder["units"]:
        del encoder["units"]
    return {
        "encoder": encoder,
        "shares": blend.mix.shares,
        "calibrators": {name: entry(model) for name, model in blend.mix.calibrators.items()},
        "members": {name: each_model(entry, folds) for name, folds in blend.members.items()},
        "drawn": blend.drawn,
    }


def read(stored: dict[str, Any], archive: zipfile.ZipFile, classes: Array | None) -> Blend:
    def part(name: Any) -> Any:
        if isinstance(name, dict):
            return Trees(**{field: part(each) for field, each in name.items()}).typed()
        return read_array(archive, name)

    def model(entry: dict[str, Any]) -> ArrayModel:
        return KINDS[entry["kind"]](**{n: part(each) for n, each in entry.items() if n != "kind"})

    dates = {int(at): order for at, order in stored["encoder"]["dates"].items()}
    units = {int(at): unit for at, unit in stored["encoder"].get("units", {}).items()}
    mix = Mix(stored["shares"], {n: model(entry) for n, entry in stored["calibrators"].items()})
    members = {name: each_model(model, folds) for name, folds in stored["members"].items()}
    encoder = Encoder(**stored["encoder"] | {"dates": dates, "units": units})
    return Blend(encoder, members, mix, classes, stored["drawn"])


def read_array(archive: zipfile.ZipFile, name: str) -> Array:
    return np.asarray(np.load(io.BytesIO(archive.read(name)), allow_pickle=False))


def check(blend: Blend, features: int) -> Array:
    """Refuse a model whose parts do not fit together. Return its scores of a few made-up rows."""
    encoder = blend.encoder
    if max(encoder.numbers + encoder.texts) >= features:
        raise ValueError("it names too few features")
    for folds in blend.members.values():
        each_model(lambda model: model.check(encoder.width), folds)
    for model in blend.mix.calibrators.values():
        model.check(0)  # its input is not the features, so it may hold no tree
    # Format 1 records the scores of these very rows.
    usual = np.pad(encoder.fills, (0, encoder.width - len(encoder.fills)))
    phases = np.arange(6)[:, None] * 5 + np.arange(encoder.width) * 3
    rows = usual * (0.75 + phases % 8 / 16) + (phases % 7 == 0)
    return blend.from_encoded(rows if encoder.dense else sparse.csr_array(rows))
