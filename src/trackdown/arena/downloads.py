"""The addresses that give out results."""

from collections.abc import Callable
from dataclasses import asdict

from starlette.responses import JSONResponse, Response

from trackdown.arena import exports, standings

# Each view takes a connection to the arena, and the parts of its address.
VIEWS: dict[str, Callable[..., Response]] = {
    "/results": lambda db: JSONResponse(
        {row[0]: exports.official(db, row[0]) for row in db.execute("SELECT name FROM environments")}
    ),
    "/results/{place}": lambda db, place: JSONResponse(exports.official(db, place)),
    "/export.json": lambda db: JSONResponse([asdict(each) for each in standings.standings(db)]),
    "/export.csv": lambda db: Response(
        "".join(exports.csv_lines(map(asdict, standings.standings(db)))), media_type="text/csv"
    ),
}
