"""``trackdown arena export``."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from trackdown.cli.options import DEFAULT_ARENA, ArenaFile, AsJson


def export(
    db: ArenaFile = DEFAULT_ARENA,
    runs: Annotated[bool, typer.Option("--runs", help="A row for each finished run, not for each agent.")] = False,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write this file instead.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print the results as CSV."""
    from trackdown.arena import exports, standings
    from trackdown.arena.database import connect
    from trackdown.core.storage.files import check_outputs, replacing

    check_outputs([output], [db])
    with closing(connect(db)) as arena, replacing(output) if output else nullcontext(sys.stdout.buffer) as file:
        records = exports.finished_runs(arena) if runs else map(asdict, standings.standings(arena))
        lines = _json_lines(records) if as_json else exports.csv_lines(records)
        file.writelines(line.encode() for line in lines)


def _json_lines(records: Iterable[dict[str, Any]]) -> Iterator[str]:
    yield "["
    yield from (f"{',' * bool(number)}\n{json.dumps(record)}" for number, record in enumerate(records))
    yield "\n]\n"
