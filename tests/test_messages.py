import ast
import pickle
import re
import string
from pathlib import Path

import pytest
from make_reference import commands

import phicut
from phicut._cli.console import as_flag, in_flags
from phicut._errors import counted
from phicut._messages import Message

PACKAGE = Path(phicut.__file__).parent
FLAGS = {option.opts[0] for command in commands().values() for option in command.params}


def literals(path):
    """Each piece of text in a module's code, docstrings aside."""
    nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
    docstrings = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
    constants = (n for n in nodes if isinstance(n, ast.Constant) and id(n) not in docstrings)
    return [node.value for node in constants if isinstance(node.value, str)]


def test_options_are_spelled_for_the_reader_and_values_never_are():
    inner = Message("use {weight_kind:'frequency'} or {guarantee:True}", "unused")
    message = Message("{!r} lacks {pos_label}: {}, not {n_resamples!s}.", "pos_label={cv}", inner)
    assert message == (
        "'pos_label={cv}' lacks pos_label=: use weight_kind='frequency' or guarantee=True, "
        "not n_resamples."
    )
    assert in_flags(pickle.loads(pickle.dumps(phicut.InputError(message)))) == (
        "'pos_label={cv}' lacks --positive: use --weight-kind frequency or --guarantee, "
        "not --resamples."
    )


@pytest.mark.parametrize("name", ["random_state", "n_resamples", "pos_label=", "{groups}"])
def test_a_column_named_like_an_option_keeps_its_name(cli, name):
    Path("rows.csv").write_text(f"y,{name}\n0,1\n1,2\n")
    told = cli("tune", "rows.csv", "--label", "y", "--score", name, "--method", "exact")
    assert f"Predict 1 when {name} is 1.5" in told.stdout
    Path("rows.csv").write_text(f"y,{name}\n0,1\n1,\n")
    assert repr(name) in cli.error("tune", "rows.csv", "--label", "y", "--score", name)


def test_only_the_command_spells_flags_and_each_one_exists():
    named = set()
    for path in PACKAGE.rglob("*.py"):
        for text in literals(path):
            if "_cli" not in path.parts:
                assert not FLAGS & set(re.findall(r"--[a-z-]+", text)), path
            if " " in text and re.search(r"\{[a-z_]{2,}[!:}]", text):
                named |= {field for _, field, _, _ in string.Formatter().parse(text) if field}
    assert {"pos_label", "guarantee", "delimiter"} <= named
    assert {as_flag(name, "") for name in named if not name.isdecimal()} <= FLAGS


def test_a_noun_agrees_with_its_count_as_that_is_shown():
    told = [counted(count, "row") for count in (0, 0.8, 1, 1.2, 1.6, 1001)]
    assert told == ["0 rows", "1 row", "1 row", "1 row", "2 rows", "1,001 rows"]
