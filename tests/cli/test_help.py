import re

import pytest
import typer

from phicut._cli import app

COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_each_option_is_listed_once_under_a_heading(cli, name):
    _, _, text = cli(name, "--help").stdout.partition("Common options:\n")
    headed, _, others = text.partition("Other options:\n")
    options = [own for own in COMMANDS[name].params if own.param_type_name == "option"]
    flags = [own.opts[0] for own in options if not own.hidden]
    assert sorted(re.findall(r"^  (--[\w-]+)", headed, re.MULTILINE)) == sorted(flags)
    assert others.split()[:2] == ["-h,", "--help"]


def test_no_commands_summary_is_cut_short(cli):
    assert "..." not in cli("--help").stdout.partition("Commands:")[2]
