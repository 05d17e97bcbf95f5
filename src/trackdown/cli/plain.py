"""Commands whose help is in plain words, without Python's types."""

import re
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from trackdown.cli import flags

_KINDS = {"int": "N", "float": "NUMBER", "path": "PATH", "str": "TEXT"}
_NOTES = {
    r"default: \((.*)\)": r"default: \1",
    r"(\S+)<=x<=(\S+)": r"from \1 to \2",
    r"x>=(\S+)": r"at least \1",
    r"x<=(\S+)": r"at most \1",
}


class _Command(TyperCommand):
    def invoke(self, ctx: Any) -> Any:
        flags.running.clear()
        for option in self.params:
            if option.param_type_name == "option":
                is_given = ctx.get_parameter_source(option.name).name == "COMMANDLINE"
                negation = next(iter(option.secondary_opts), None)
                flags.running[str(option.name)] = flags.Flag(max(option.opts, key=len), negation, is_given)
        return super().invoke(ctx)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [each for each in self.params if each.param_type_name == "argument"]
        return ["[OPTIONS]", *(_name(each) if each.required else f"[{_name(each)}]" for each in arguments)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for title, kind in ("Arguments", "argument"), ("Options", "option"):
            rows = []
            for each in self.get_params(ctx):
                if each.param_type_name == kind and (record := each.get_help_record(ctx)):
                    rows.append((_name(each) if kind == "argument" else _without_type(record[0]), _in_words(record[1])))
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)


class _Group(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Each command's first sentence, however long."""
        with formatter.section("Commands"):
            formatter.write_dl([(name, each.get_short_help_str(1000)) for name, each in self.commands.items()])


def make_plain(app: typer.Typer) -> None:
    """Apply this to a group, and to all that it holds."""
    app.info.cls = _Group
    for command in app.registered_commands:
        command.cls = _Command
    for group in app.registered_groups:
        if group.typer_instance:
            make_plain(group.typer_instance)


def _name(argument: Any) -> str:
    name = argument.metavar or argument.name.upper()
    return str(name.strip("[].") + ("..." if argument.nargs != 1 else ""))


def _without_type(option: str) -> str:
    def placeholder(found: re.Match[str]) -> str:
        return _KINDS.get(found[1].lower(), found[1])

    return re.sub(r"<(?:list\[)?([^]>]*?)(?: range)?]?>", placeholder, option)


def _in_words(help_: str) -> str:
    """Typer ends a help text with notes in brackets, such as ``[default: (none); x>=1]``."""
    found = re.fullmatch(r"(.*?) *\[((?:default:|required|\S*x[<>]=).*)]", help_, re.DOTALL)
    if found is None:
        return help_
    notes = []
    for note in re.split(r"; (?=required$|\S*x[<>]=)", found[2]):
        for pattern, words in _NOTES.items():
            note = re.sub(f"^{pattern}$", words, note)
        notes.append(f"{note[0].upper()}{note[1:]}.")
    return " ".join([found[1], *notes]).strip()
