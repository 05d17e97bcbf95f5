"""The results as files. docs/class.md describes their columns."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from sqlite3 import Connection, Row
from typing import Any

from trackdown.arena import accounts, referee, standings
from trackdown.core.storage.files import as_cell

# Without this mark at its start, Excel reads a file in the system's old code page.
EXCEL_MARK = "\ufeff"
_AFTER_SEPARATOR = re.compile(r"(?<=[,;])(?=[ \"]*[-=+@])")

AGENT_COLUMNS = (
    *("id", "environment", "agent", "blocked", "runs", "rating", "current_rating", "analysed"),
    *("expected_rate", "expected_margin", "square_loss", "moment_loss", "expected_score"),
)
RUN_COLUMNS = (
    *("run", "environment", "agent", "ordinal", "waits", "x", "y", "outcome", "chance"),
    *("square_loss", "moment_loss", "ending", "score"),
)


@dataclass(frozen=True)
class Sheet:
    """Rows below a header. They are written one at a time, so that a million take no more memory than one."""

    columns: Sequence[str]
    rows: Iterable[Sequence[object]]

    def csv_lines(self, *, decimal_comma: bool = False) -> Iterator[str]:
        """A header and the rows. With `decimal_comma`, semicolons part the cells."""
        line = io.StringIO()
        writer = csv.writer(line, delimiter=";" if decimal_comma else ",")
        as_number = _with_comma if decimal_comma else _with_point
        forms: dict[type, Callable[[Any], object]] = {float: as_number, str: _as_text}
        for row in chain([self.columns], self.rows):
            writer.writerow([forms[type(value)](value) if type(value) in forms else value for value in row])
            yield line.getvalue()
            line.seek(0)
            line.truncate()

    def json_lines(self) -> Iterator[str]:
        """A list of objects."""
        yield "["
        for number, row in enumerate(self.rows):
            cells = dict(zip(self.columns, map(_without_noise, row), strict=True))
            yield f"{',' * bool(number)}\n{json.dumps(cells)}"
        yield "\n]\n"


def _without_noise(value: object) -> object:
    """What rounding leaves of a zero is 0. Adding 0.0 takes the sign off -0.0."""
    return round(value, 12) + 0.0 if isinstance(value, float) else value


def _with_point(value: float) -> str:
    return f"{value:z.6f}".rstrip("0").rstrip(".")


def _with_comma(value: float) -> str:
    return _with_point(value).replace(".", ",")


@lru_cache(maxsize=4096)
def _as_text(text: str) -> object:
    # A spreadsheet that expects the other separator starts a new cell there, whatever the quotes say.
    return as_cell(_AFTER_SEPARATOR.sub("'", text))


def agents(db: Connection, place: str | None = None, *, public: bool = False) -> Sheet:
    """A row for each agent, of one environment or of all. A `public` one holds nothing that tells of secret rules."""
    if place is not None:
        accounts.environment(db, place, status=404)
    found = standings.standings(db, place, public=public)
    return Sheet(AGENT_COLUMNS, map(attrgetter(*AGENT_COLUMNS), found))


def runs(db: Connection) -> Sheet:
    """A row for each finished run, without its hidden state."""
    caves = {row["name"]: accounts.cave_from(row["cave"]) for row in db.execute("SELECT * FROM environments")}
    query = """SELECT runs.id, environment, name, ordinal, waits, x, y, outcome, chance,
               runs.square_loss, runs.moment_loss, abandoned FROM runs JOIN agents ON agents.id = runs.agent
               WHERE ordinal IS NOT NULL ORDER BY runs.id"""

    def row(run: Row) -> Sequence[object]:
        score = referee.score(caves[run["environment"]], run["outcome"], run["waits"], opened=run["x"] is not None)
        return *run[:-1], referee.ending(run), score

    return Sheet(RUN_COLUMNS, map(row, db.execute(query)))


def official(db: Connection, place: str) -> dict[str, Any]:
    """An environment's results, as the official server gives them."""
    accounts.environment(db, place, status=404)
    return {
        each.agent: {"rating": each.rating or 0.0, "fully-evaluated": each.rating is not None, "total-runs": each.runs}
        for each in standings.standings(db, place)
    }
