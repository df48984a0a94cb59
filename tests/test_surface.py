"""What programs may rely on. Running this file prints the surface as it now is."""

import dataclasses
import inspect
import json
import subprocess
import sys
from pathlib import Path

import pytest
from make_reference import RESULTS, RULES, commands, methods, signature

import phicut

HERE = Path(__file__).parent


def surface():
    found = {}
    for module in (phicut, phicut.metrics, phicut.plot):
        for name in module.__all__:
            thing = getattr(module, name)
            called = callable(thing) and not name.endswith("Error")
            found[f"{module.__name__}.{name}"] = signature(thing) if called else ""
    for kind in (*RULES, *RESULTS, phicut.PlugInClassifier):
        found |= {f"{kind.__name__}.{n}": signature(f) for n, f in methods(kind).items()}
        fields = (
            [f.name for f in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
        )
        fields += getattr(kind, "_fields", ())
        fields += [n for n, _ in inspect.getmembers(kind, lambda m: isinstance(m, property))]
        found[kind.__name__] = " ".join(name for name in fields if name[0] != "_")
    for name, command in commands().items():
        options = (p for p in command.params if p.param_type_name == "option")
        found[f"phicut {name}"] = " ".join(f"{p.opts[0]}={p.default}" for p in options)
    return found


def test_the_surface_is_as_pinned():
    assert surface() == json.loads((HERE / "surface.json").read_text())


def test_json_keys_are_the_attributes():
    y, scores = [0, 0, 1, 0, 1, 1], [1, 2, 3, 4, 5, 6]
    tuned = phicut.tune(y, scores)
    results = [
        tuned,
        tuned.in_sample,
        phicut.optimize(y, scores),
        phicut.evaluate(tuned.rule, y, scores),
    ]
    for result in results:
        assert " ".join(result.to_dict()) == surface()[type(result).__name__]


@pytest.mark.parametrize("kind", ["threshold", "pair", "multiclass", "multilabel"])
def test_each_saved_rule_opens_whole(kind):
    path = HERE / "samples" / f"rule-v1-{kind}.json"
    stored = json.loads(path.read_text())
    assert {"format": "phicut-rule", "version": 1, **phicut.load_rule(path).to_dict()} == stored


def test_importing_loads_nothing_heavier_than_numpy():
    code = "import sys, phicut; print(*{name.partition('.')[0] for name in sys.modules})"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "sklearn", "polars", "matplotlib", "typer"} & set(loaded)


if __name__ == "__main__":
    print(json.dumps(surface(), indent=1))
