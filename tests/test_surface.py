"""What programs may rely on. Running this file prints the surface as it now is."""

import dataclasses
import inspect
import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import SAMPLES
from make_reference import RESULTS, RULES, commands, methods

import phicut

HERE = Path(__file__).parent


def parameters(function):
    """Their names, order and kinds. A default may change when a better one is known."""
    each = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty, default=p.empty) for p in each if p.name != "self"]
    return public(str(inspect.Signature(bare)))


def public(signature):
    """Without a result's private fields, which no program may rely on."""
    return re.sub(r", _\w+", "", signature).replace(", *)", ")")


def surface():
    found = {}
    for module in (phicut, phicut.metrics, phicut.plot):
        for name in module.__all__:
            thing = getattr(module, name)
            called = callable(thing) and not name.endswith("Error")
            found[f"{module.__name__}.{name}"] = parameters(thing) if called else ""
    for kind in (*RULES, *RESULTS, phicut.PlugInClassifier):
        found |= {f"{kind.__name__}.{n}": parameters(f) for n, f in methods(kind).items()}
        fields = (
            [f.name for f in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
        )
        fields += getattr(kind, "_fields", ())
        fields += [n for n, _ in inspect.getmembers(kind, lambda m: isinstance(m, property))]
        found[kind.__name__] = " ".join(name for name in fields if name[0] != "_")
    for name, command in commands().items():
        options = (p for p in command.params if p.param_type_name == "option")
        found[f"phicut {name}"] = " ".join(p.opts[0] for p in options)
    return found


def test_the_surface_is_as_pinned():
    pinned = json.loads((HERE / "surface.json").read_text())
    assert surface() == {name: public(text) for name, text in pinned.items()}


def results():
    rng = np.random.default_rng(0)
    kind = np.arange(90) % 3
    matrix = rng.normal(size=(90, 3)) + 2 * np.eye(3)[kind]
    for y, scores in [(kind == 1, matrix[:, 1]), (kind, matrix), (np.eye(3)[kind], matrix)]:
        tuned = phicut.tune(y, scores, n_resamples=20)
        yield from (tuned, tuned.in_sample, phicut.evaluate(tuned.rule, y, scores))
    yield tuned.per_class["0"]
    yield from (call(kind == 1, matrix[:, 1]) for call in (phicut.optimize, phicut.curve))
    yield phicut.calibrate(kind == 1, matrix[:, 1])
    yield (found := phicut.compare(kind == 1, {"a": matrix[:, 1], "b": -matrix[:, 0]}))
    yield found.differences[0]
    yield (seen := phicut.evaluate(found.rule, kind == 1, matrix[:, 1], by=np.arange(90) % 2))
    yield seen.gaps["mcc"]
    yield (zones := phicut.triage(kind == 1, matrix[:, 1], max_undecided=0.1, n_resamples=20))
    yield from (zones.zones["ruled_in"], phicut.evaluate(zones.rule, kind == 1, matrix[:, 1]))
    yield phicut.estimate_prevalence(kind == 1, matrix[:, 1], matrix[:, 1])
    yield from map(phicut.bayes_classifier, ([0.1, 0.7], np.eye(3)))


@pytest.mark.parametrize("result", list(results()), ids=lambda result: type(result).__name__)
def test_a_result_has_its_pinned_keys_and_equals_its_copy_alone(result):
    pinned = json.loads((HERE / "surface.json").read_text())[type(result).__name__]
    pinned = pinned.removesuffix(" labelling")  # a key only where some labels are missing
    assert list(json.loads(json.dumps(result.to_dict(), allow_nan=False))) == pinned.split()
    copy = pickle.loads(pickle.dumps(result))
    assert (copy == result, hash(copy), repr(copy)) == (True, hash(result), repr(result))
    for name in pinned.split():
        assert dataclasses.replace(result, **{name: "other"}) != result


def documented():
    for module in (phicut, phicut.metrics, phicut.plot):
        things = (getattr(module, name) for name in module.__all__)
        yield from (thing for thing in things if not inspect.ismodule(thing))


@pytest.mark.parametrize("thing", list(documented()), ids=lambda t: getattr(t, "__name__", None))
def test_each_public_name_is_documented(thing):
    text = inspect.getdoc(thing)
    assert ">>> " in text
    if not inspect.isclass(thing) and inspect.signature(thing).parameters:
        assert "Parameters\n---" in text
        assert "Returns\n---" in text
        assert all(name in text for name in inspect.signature(thing).parameters)


@pytest.mark.parametrize("kind", ["threshold", "pair", "multiclass", "multilabel"])
def test_each_saved_rule_opens_whole(kind):
    path = SAMPLES / f"rule-v1-{kind}.json"
    stored = json.loads(path.read_text())
    assert {"format": "phicut-rule", "version": 1, **phicut.load_rule(path).to_dict()} == stored


def test_importing_loads_nothing_heavier_than_numpy():
    code = "import sys, phicut; print(*{name.partition('.')[0] for name in sys.modules})"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "sklearn", "polars", "matplotlib", "typer"} & set(loaded)


if __name__ == "__main__":
    print(json.dumps(surface(), indent=1))


def test_dir_lists_the_public_names_and_the_version():
    assert set(dir(phicut)) == {*phicut.__all__, "__version__"}
