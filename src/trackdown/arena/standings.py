"""Ratings, rates and losses, as pages and exports show them."""

from dataclasses import dataclass
from math import ceil, sqrt
from sqlite3 import Connection, Row
from typing import NamedTuple

from trackdown.arena.accounts import cave_from
from trackdown.arena.analyst import BLOCK
from trackdown.arena.referee import WINDOW, current_rating
from trackdown.arena.verdicts import SLIGHT
from trackdown.core.numerics.estimates import Estimate
from trackdown.wumpus import Cave

FEWEST_FOR_INTERVAL = 30  # Student's interval is far off for a handful of skewed values.
LONG_PLAY = 20 * WINDOW
# In `LONG_PLAY` runs, the best window lies on average so many of a window's standard deviations above the true rate.
_OVERSHOOT = 2.6
_STRETCHES = 20
_AGENTS = "SELECT agents.*, cave, optimum, secret FROM agents JOIN environments ON environments.name = environment"


@dataclass(frozen=True)
class Standing:
    """One agent's results. `rating` is the official one, and None until a whole window of runs is finished.

    The rest are means over the `analysed` runs, and the margins are those of 95% intervals. The `shortfall` from the
    optimum is the sum of the two losses. `expected_rate` counts captures alone, and is known only where waiting is
    free; there it is the `expected_score`.
    """

    id: int
    environment: str
    agent: str
    blocked: bool
    runs: int
    rating: float | None
    current_rating: float | None
    analysed: int
    expected_rate: float | None = None
    expected_score: float | None = None
    expected_margin: float | None = None
    square_loss: float | None = None
    moment_loss: float | None = None
    shortfall: float | None = None
    shortfall_margin: float | None = None


class Stretch(NamedTuple):
    """Some runs in a row, from `first` to `last`, with the rate that they achieved and the one that was expected."""

    first: int
    last: int
    achieved: float
    expected: float


def standings(db: Connection, place: str | None = None, *, public: bool = False) -> list[Standing]:
    """All agents, or those of one environment: the best rating first, and then the unrated by their runs.

    `public` leaves out what is worked out from secret rules: the change that one run makes would give them away.
    """
    query = f"""{_AGENTS} WHERE environment = coalesce(?, environment)
                ORDER BY environment, rating DESC, min(finished, ?) DESC, agents.name"""
    return [_standing(row, hidden=public and row["secret"]) for row in db.execute(query, (place, WINDOW))]


def public_standing(db: Connection, agent: int) -> Standing:
    """One of the public `standings`."""
    row = db.execute(f"{_AGENTS} WHERE id = ?", (agent,)).fetchone()
    return _standing(row, hidden=row["secret"])


def _standing(row: Row, *, hidden: bool) -> Standing:
    count = row["analysed"]
    names = row["id"], row["environment"], row["name"], bool(row["blocked"])
    official = row["finished"], row["rating"], current_rating(row)
    if hidden or not count:
        return Standing(*names, *official, count)
    # Summed over its decisions, a run's loss is right on average only. No agent falls shorter than by scoring least.
    cave, losses = cave_from(row["cave"]), row["square_loss"] + row["moment_loss"]
    shortfall = min(losses / count, row["optimum"] - lowest_score(cave))
    square_loss = min(row["square_loss"] / count, shortfall)
    return Standing(
        *names,
        *official,
        count,
        expected_rate=None if cave.waiting_cost else row["chances"] / count,
        expected_score=row["chances"] / count,
        expected_margin=_margin(count, row["chances"], row["squared_chances"]),
        square_loss=square_loss,
        moment_loss=shortfall - square_loss,
        shortfall=shortfall,
        shortfall_margin=_margin(count, losses, row["squared_losses"]),
    )


def _margin(count: int, total: float, squares: float) -> float | None:
    if count < FEWEST_FOR_INTERVAL:
        return None
    return Estimate(count, total / count, max(squares - total**2 / count, 0), binary=False).margin


def lowest_score(cave: Cave) -> float:
    """That of a run that waits out every chance."""
    return cave.score(0, cave.chances)


def rating_after_long_play(rate: float) -> float:
    """What an agent whose capture rate is from 0.1 to 0.9 can expect as its rating after `LONG_PLAY` runs."""
    return rate + _OVERSHOOT * sqrt(rate * (1 - rate) / WINDOW)


def history(db: Connection, standing: Standing) -> list[Stretch]:
    """Up to twenty stretches of an agent's analysed runs. What is left over joins the last, so none is short."""
    length = ceil(standing.analysed // BLOCK / _STRETCHES) or 1  # In blocks.
    last = max(standing.analysed // (BLOCK * length) - 1, 0)
    query = """SELECT min(block) * :block + 1, min((max(block) + 1) * :block, :runs),
               1.0 * sum(wins) / sum(runs), sum(chances) / sum(runs)
               FROM blocks WHERE agent = :agent GROUP BY min(block / :length, :last) ORDER BY 1"""
    values = {"block": BLOCK, "runs": standing.runs, "agent": standing.id, "length": length, "last": last}
    return [Stretch(*row) for row in db.execute(query, values)]


def worst_runs(db: Connection, agent: int) -> list[Row]:
    """The ten runs that lost most by the agent's own choices."""
    query = """SELECT * FROM runs INDEXED BY runs_by_loss WHERE agent = ? AND chance IS NOT NULL
               AND square_loss + moment_loss > ? ORDER BY square_loss + moment_loss DESC LIMIT 10"""
    return db.execute(query, (agent, SLIGHT)).fetchall()


def latest_runs(db: Connection, agent: int) -> list[Row]:
    """The last ten that were finished."""
    return db.execute(
        "SELECT * FROM runs WHERE agent = ? AND ordinal > 0 ORDER BY ordinal DESC LIMIT 10", (agent,)
    ).fetchall()
