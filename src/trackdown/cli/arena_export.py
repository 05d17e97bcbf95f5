"""``trackdown arena export``."""

import json
import sys
from contextlib import closing
from dataclasses import asdict
from typing import Annotated

import typer

from trackdown.cli.options import DEFAULT_ARENA, ArenaFile, AsJson


def export(
    db: ArenaFile = DEFAULT_ARENA,
    runs: Annotated[bool, typer.Option("--runs", help="A row for each finished run, not for each agent.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print the results as CSV."""
    from trackdown.arena import standings
    from trackdown.arena.database import connect

    with closing(connect(db)) as arena:
        records = standings.finished_runs(arena) if runs else map(asdict, standings.standings(arena))
        if as_json:
            sys.stdout.write("[")
            sys.stdout.writelines(
                f"{',' * bool(number)}\n{json.dumps(record)}" for number, record in enumerate(records)
            )
            sys.stdout.write("\n]\n")
        else:
            sys.stdout.buffer.writelines(line.encode() for line in standings.csv_lines(records))
