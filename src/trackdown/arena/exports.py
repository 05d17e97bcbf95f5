"""The results as files."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from sqlite3 import Connection
from typing import Any

from trackdown.arena import accounts, standings
from trackdown.core.storage.files import as_cell


def official(db: Connection, place: str) -> dict[str, Any]:
    """An environment's results, as the official server gives them."""
    accounts.environment(db, place, status=404)
    return {
        each.agent: {"rating": each.rating or 0.0, "fully-evaluated": each.rating is not None, "total-runs": each.runs}
        for each in standings.standings(db, place)
    }


def finished_runs(db: Connection) -> Iterator[dict[str, Any]]:
    """Every finished run, without its hidden state."""
    query = """SELECT runs.id AS run, environment, name AS agent, ordinal, waits, x, y, outcome, chance,
               runs.square_loss, runs.moment_loss FROM runs JOIN agents ON agents.id = runs.agent
               WHERE ordinal IS NOT NULL ORDER BY runs.id"""
    return map(dict, db.execute(query))


def csv_lines(records: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    """A header and a line for each record, one at a time."""
    records, line = iter(records), io.StringIO()
    first, writer = next(records, None), csv.writer(line)
    for cells in chain([first], (each.values() for each in chain([first], records))) if first else ():
        writer.writerow(map(as_cell, cells))
        yield line.getvalue()
        line.seek(0)
        line.truncate()
