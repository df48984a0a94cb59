"""Model format 1: a skops archive of scikit-learn's objects, of which only the arrays are read.

Nothing that the file names is built, so it opens under any scikit-learn.
"""

import json
import zipfile
from types import SimpleNamespace
from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._estimator.auto.blend import Blend, Mix
from phicut._estimator.auto.encoding import Encoder
from phicut._estimator.auto.fitted import Boosting, Forest, Logistic, Svm
from phicut._estimator.auto.learners import LEARNERS
from phicut._estimator.responses import each_model
from phicut._estimator.storage import blends

_MODELS: dict[str, Any] = {"logistic": Logistic, "forest": Forest, "boosting": Boosting, "svm": Svm}


def read(
    manifest: dict[str, Any],
    schema: dict[str, Any],
    archive: zipfile.ZipFile,
    classes: Array | None,
) -> Blend:
    learnt, shares = _attributes(schema, archive), manifest["shares"]
    members = {name: each_model(_MODELS[name].of, learnt["members"][name]) for name in shares}
    calibrated = (name for name in shares if LEARNERS[name].needs_calibration)
    mix = Mix(shares, {name: Logistic.of([learnt["calibrator"]]) for name in calibrated})
    blend = Blend(Encoder(**manifest["encoder"]), members, mix, classes)
    scores = blends.check(blend, len(manifest["features"]))
    if not np.allclose(scores, manifest["probe"], rtol=1e-6, atol=1e-9):
        raise ValueError("it no longer gives the scores that it gave when it was saved")
    return blend


def _attributes(node: dict[str, Any], archive: zipfile.ZipFile) -> Any:
    """What skops would load, with bare attributes for an object and a tuple for a pipeline."""
    loader, content = node["__loader__"], node.get("content")
    if loader == "JsonNode":
        return json.loads(content or "null")
    if loader == "NdArrayNode" and "file" in node:
        return blends.read_array(archive, node["file"])
    if loader == "DictNode":
        return {name: _attributes(part, archive) for name, part in node["content"].items()}
    if isinstance(content, list):
        return [_attributes(part, archive) for part in content]
    if not (isinstance(content, dict) and content.get("__loader__") == "DictNode"):
        return None
    state = _attributes(content, archive)
    if node["__class__"] == "Pipeline":
        return tuple(step for _, step in state["steps"])
    if node["__class__"] == "SVC":
        state["n_support_"] = state["_n_support"]
    if node["__class__"] == "Tree":
        nodes = state["nodes"]
        state = {"value": state["values"], **{n: nodes[n] for n in ("feature", "threshold")}}
        state |= {"children_left": nodes["left_child"], "children_right": nodes["right_child"]}
    return SimpleNamespace(**state)
