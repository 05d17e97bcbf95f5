"""Ratings, rates and losses, as pages and exports show them."""

from dataclasses import dataclass
from sqlite3 import Connection, Row

from trackdown.arena.analyst import BLOCK
from trackdown.core.numerics.estimates import Estimate

_POINTS = 40


@dataclass(frozen=True)
class Standing:
    """One agent's results. `rating` is the official one, and None until a whole window of runs is finished.

    The expected rate and the two losses are means over the `analysed` runs.
    """

    id: int
    environment: str
    agent: str
    blocked: bool
    runs: int
    rating: float | None
    current_rating: float | None
    analysed: int
    expected_rate: float | None
    expected_margin: float | None
    square_loss: float | None
    moment_loss: float | None

    @classmethod
    def of(cls, row: Row) -> "Standing":
        """From a row of `agents`."""
        count, recent = row["analysed"], row["recent"]
        mean, square_loss, moment_loss = (
            row[key] / count if count else None for key in ("chances", "square_loss", "moment_loss")
        )
        margin = None
        if mean is not None and count > 1:
            margin = Estimate(count, mean, max(row["squared_chances"] - count * mean**2, 0), binary=False).margin
        current = recent.count(1) / len(recent) if recent else None
        names = row["id"], row["environment"], row["name"], bool(row["blocked"])
        return cls(*names, row["finished"], row["rating"], current, count, mean, margin, square_loss, moment_loss)


def standings(db: Connection, place: str | None = None) -> list[Standing]:
    """All agents, or those of one environment; the best official rating first."""
    query = "SELECT * FROM agents WHERE environment = coalesce(?, environment)"
    order = "ORDER BY environment, rating DESC, chances / analysed DESC, name"
    return [Standing.of(row) for row in db.execute(f"{query} {order}", (place,))]


def history(db: Connection, standing: Standing) -> list[Row]:
    """Up to forty stretches of an agent's runs: where each ends, its capture rate and its expected rate."""
    query = """SELECT min((max(block) + 1) * ?, ?) AS until, 1.0 * sum(wins) / sum(runs) AS captured,
               sum(chances) / sum(runs) AS expected FROM blocks WHERE agent = ? GROUP BY block / ?"""
    return db.execute(query, (BLOCK, standing.runs, standing.id, 1 + standing.runs // (BLOCK * _POINTS))).fetchall()


def worst_runs(db: Connection, agent: int) -> list[Row]:
    """The ten runs that lost most by the agent's own choices."""
    query = """SELECT * FROM runs INDEXED BY runs_by_loss WHERE agent = ? AND chance IS NOT NULL
               AND square_loss + moment_loss > 0.0005 ORDER BY square_loss + moment_loss DESC LIMIT 10"""
    return db.execute(query, (agent,)).fetchall()


def latest_runs(db: Connection, agent: int) -> list[Row]:
    """The last ten that were finished."""
    return db.execute(
        "SELECT * FROM runs WHERE agent = ? AND ordinal > 0 ORDER BY ordinal DESC LIMIT 10", (agent,)
    ).fetchall()
