import shlex

import pytest
import typer.main
from typer.testing import CliRunner

from disbench.cli import app


def commands(command, *path):
    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, *path, name)
    if not hasattr(command, "commands"):
        yield " ".join(path), command


COMMANDS = dict(commands(typer.main.get_command(app)))


def bench(words):
    return CliRunner().invoke(app, words.split(), prog_name="bench", terminal_width=80)


@pytest.mark.parametrize("name", COMMANDS)
def test_help_explains_every_option_in_80_columns(name):
    shown = bench(f"{name} --help").output
    assert max(map(len, shown.splitlines())) <= 80
    for param in COMMANDS[name].params:
        assert param.help.endswith("."), param.name
        assert param.metavar or param.is_flag, param.name
        assert "".join(param.help.split()) in "".join(shown.split())


@pytest.mark.parametrize("name", COMMANDS)
def test_the_examples_in_help_are_valid_commands(name):
    start = f"    bench {name}"
    examples = [line for line in bench(f"{name} -h").output.splitlines() if line.startswith(start)]
    assert examples
    for line in examples:
        COMMANDS[name].make_context(name, shlex.split(line.removeprefix(start).split(" > ")[0]))


def test_the_first_help_lists_every_command():
    listed = {line.split()[0] for line in bench("--help").output.splitlines() if line}
    assert {name.split()[0] for name in COMMANDS} <= listed


def test_list_takes_the_manuals_word_for_models():
    assert "beta_tcvae" in bench("list methods").output
    assert bench("list methods").output == bench("list models").output


@pytest.mark.parametrize(
    ("words", "meant"),
    [("list modls", "models"), ("run x --launcher slrum", "slurm"), ("prune --keep lst", "last")],
)
def test_a_wrong_choice_is_answered_with_the_nearest(words, meant):
    refused = bench(words)
    assert refused.exit_code == 2
    assert f"Did you mean '{meant}'?" in refused.output
