"""``trackdown arena export``, ``grades`` and ``backup``."""

import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trackdown.cli.options import DEFAULT_ARENA, ArenaFile, AsJson

if TYPE_CHECKING:
    from trackdown.arena.exports import Sheet

Output = Annotated[Path | None, typer.Option("--output", "-o", help="Write this file instead, ready for Excel.")]
DecimalComma = Annotated[
    bool, typer.Option("--decimal-comma", help="Write 0,5 and part cells by semicolons, as a German Excel expects.")
]


def export(
    db: ArenaFile = DEFAULT_ARENA,
    runs: Annotated[bool, typer.Option("--runs", help="A row for each finished run, not for each agent.")] = False,
    output: Output = None,
    decimal_comma: DecimalComma = False,
    as_json: AsJson = False,
) -> None:
    """Print the results as CSV."""
    from trackdown.arena import exports
    from trackdown.arena.database import connect

    with closing(connect(db)) as arena:
        _write(exports.runs(arena) if runs else exports.agents(arena), db, output, decimal_comma, as_json)


def grades(
    places: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ENV]...", help="The environments that count.", show_default="all that have agents"),
    ] = None,
    db: ArenaFile = DEFAULT_ARENA,
    add_up: Annotated[bool, typer.Option("--add-up", help="Add the points of all environments.")] = False,
    output: Output = None,
    decimal_comma: DecimalComma = False,
    as_json: AsJson = False,
) -> None:
    """Print each student's points as CSV. As in the course, the best environment counts."""
    from trackdown.arena.database import connect
    from trackdown.arena.grades import grades

    with closing(connect(db)) as arena:
        _write(grades(arena, places or (), add_up=add_up), db, output, decimal_comma, as_json)


def backup(
    target: Annotated[Path, typer.Argument(metavar="FILE", help="The copy, which must not exist yet.")],
    db: ArenaFile = DEFAULT_ARENA,
) -> None:
    """Copy the arena into one complete file. The server can go on running."""
    from trackdown.arena.database import back_up

    back_up(db, target)
    print(f"Copied {db} to {target}")


def _write(sheet: "Sheet", db: Path, output: Path | None, decimal_comma: bool, as_json: bool) -> None:
    from trackdown.arena.exports import EXCEL_MARK
    from trackdown.core.storage.files import check_outputs, replacing

    lines = map(str.encode, sheet.json_lines() if as_json else sheet.csv_lines(decimal_comma=decimal_comma))
    if output is None:
        sys.stdout.buffer.writelines(lines)
        return
    check_outputs([output], [db, f"{db}-wal", f"{db}-shm"])
    with replacing(output) as file:
        file.write(b"" if as_json else EXCEL_MARK.encode())
        file.writelines(lines)
