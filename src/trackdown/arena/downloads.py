"""The addresses that give out results. They are public, so they hold nothing of the roster."""

from collections.abc import Callable
from sqlite3 import Connection

from starlette.responses import JSONResponse, Response

from trackdown.arena import exports


def _csv(db: Connection, place: str | None = None) -> Response:
    text = exports.EXCEL_MARK + "".join(exports.agents(db, place, public=True).csv_lines())
    # An environment's name has only letters, digits, points, hyphens and underscores.
    name = f"results-{place}.csv" if place else "results.csv"
    return Response(text, media_type="text/csv", headers={"Content-Disposition": f'attachment; filename="{name}"'})


# Each view takes a connection to the arena, and the parts of its address.
VIEWS: dict[str, Callable[..., Response]] = {
    "/results": lambda db: JSONResponse(
        {row[0]: exports.official(db, row[0]) for row in db.execute("SELECT name FROM environments")}
    ),
    "/results/{place}": lambda db, place: JSONResponse(exports.official(db, place)),
    "/export.json": lambda db: Response(
        "".join(exports.agents(db, public=True).json_lines()), media_type="application/json"
    ),
    "/export.csv": _csv,
    "/export/{place}.csv": _csv,
}
