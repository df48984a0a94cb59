"""Each page's examples run in order, in a folder of the example files."""

import doctest
import importlib.util
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from make_reference import reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS = {"integrations.md": ["mlflow", "onnxruntime", "skl2onnx", "torch", "xgboost"]}
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    subprocess.run([sys.executable, ROOT / "examples" / "make_data.py", folder], check=True)
    return folder


@pytest.mark.xdist_group("docs")
@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_the_examples_run(page, examples, cli, monkeypatch):
    if not all(map(importlib.util.find_spec, NEEDS.get(page.name, ()))):
        pytest.skip("these examples need the extra 'recipes'")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    shutil.copytree(examples, ".", dirs_exist_ok=True)
    names, printed = {}, ""
    for language, body in BLOCK.findall(page.read_text("utf-8")):
        if language == "pycon":
            test = doctest.DocTestParser().get_doctest(body, names, page.name, str(page), 0)
            assert doctest.DocTestRunner().run(test, clear_globs=False).failed == 0
            names = test.globs
        elif language == "sh":
            for line in body.replace("\\\n", "").splitlines():
                program, *arguments = shlex.split(line, comments=True)
                printed = cli(*arguments).stdout if program == "phicut" else printed
        else:
            assert (language, printed[: len(body)]) == ("text", body)


def test_the_reference_is_up_to_date():
    assert (ROOT / "docs" / "reference.md").read_text("utf-8") == reference(), "run make docs"
