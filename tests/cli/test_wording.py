"""Help, errors and progress speak the terminal's language, and the library speaks Python's."""

import ast
import re
from pathlib import Path

import pytest
import typer

import trackdown
from trackdown.cli import app, terminal
from trackdown.cli.flags import Flag, in_flags

SOURCE = Path(trackdown.__file__).parent
TIGER = Path(__file__).parents[2] / "examples/tiger.pomdp"


def commands(command, path=()):
    yield path
    for name, each in getattr(command, "commands", {}).items():
        yield from commands(each, (*path, name))


@pytest.mark.parametrize("path", list(commands(typer.main.get_command(app))), ids=" ".join)
def test_help_shows_no_types_or_formulas(cli, path):
    shown = cli(*path, "--help")
    assert shown.code == 0
    assert re.findall(r"<\w+[ \w\[\]|]*>|x[<>]=|\[default|\[required|[{}]|[a-z]\.\.\.$", shown.out, re.MULTILINE) == []


def test_help_gives_defaults_and_ranges_in_words(cli):
    words = " ".join(cli("solve", "--help").out.split())
    assert "--horizon N The number of steps. Default: endless. At least 1." in words
    assert "From 0 to 1." in words


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("give `columns={'x': 'East (m)', 'y': 'N'}`", "give --column x='East (m)' --column y=N"),
        ("`day_first=True` or `day_first=False`", "--day-first or --month-first"),
        ("raise `step`, or `step=nan`", "raise --step, or --step nan"),
        ("or `columns={'x': 'a`; rm b'}`.", "or --column x='a`; rm b'."),
        ("log.csv: step must be positive", "log.csv: --step must be positive"),
        ("columns must be unique, and so step must be", "columns must be unique, and so step must be"),
    ],
)
def test_arguments_become_flags(said, shown):
    flags = {
        "columns": Flag("--column", None, False),
        "day_first": Flag("--day-first", "--month-first", False),
        "step": Flag("--step", None, True),
    }
    assert in_flags(said, flags) == shown


def test_a_command_names_its_flags(cli):
    assert "--seconds must be a positive number" in cli("solve", TIGER, "--seconds", 0).err
    assert "takes a --horizon" in cli("solve", TIGER, "--discount", 1).err


def test_the_library_names_no_flags():
    named = []
    for path in SOURCE.rglob("*.py"):
        if not {"cli", "arena"} & set(path.relative_to(SOURCE).parts):
            texts = (node.value for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Constant))
            named += [text for text in map(str, texts) if re.search(r"(^|[ (])--[a-z]", re.sub("``.*``", "", text))]
    assert named == []


def test_redirected_progress_is_a_few_lines(capsys, monkeypatch):
    seconds = iter(range(1000))
    monkeypatch.setattr(terminal, "time", type("Clock", (), {"monotonic": lambda: next(seconds)}))
    terminal.begin_command()
    for cave in range(6):
        with terminal.showing_progress(f"cave {cave}") as progress:
            for step in range(10):
                progress(f"Task {step}", 1, 2)
    assert capsys.readouterr().err.count("\n") == 5
