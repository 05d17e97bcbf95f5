"""Each student's points, as the course gives them."""

from collections import defaultdict
from collections.abc import Sequence
from sqlite3 import Connection, Row
from typing import Any

from trackdown.arena import accounts
from trackdown.arena.exports import Sheet
from trackdown.wumpus import Environment, environment_of

# The assignment of 2022 adds up its two modes. That of 2026 counts the best environment alone.
_ADDED_UP = "ss22-light", "ss22-normal"
_PERSON = "name", "student_id", "username", "email", "agent"
_FIGURES = "runs", "rating", "points"


def grades(db: Connection, places: Sequence[str] = (), *, add_up: bool = False) -> Sheet:
    """A row for each student, and then for each name of an agent that is on no roster.

    Without `places`, every environment counts that has an agent, except `debug`. With `add_up`, all their points are
    added.
    """
    query = """SELECT name FROM environments WHERE name IN (SELECT environment FROM agents) AND name != 'debug'
               ORDER BY rowid"""
    places = places or [row["name"] for row in db.execute(query)]
    tables = {place: environment_of(accounts.environment(db, place)) for place in places}
    agents = defaultdict[str, dict[str, Row]](dict)
    for row in db.execute("SELECT environment, name, finished, rating, blocked FROM agents ORDER BY id"):
        if row["environment"] in tables:
            agents[row["name"]][row["environment"]] = row

    people = {
        row["agent"]: dict(row) | {"on_roster": True}
        for row in db.execute(f"SELECT {', '.join(_PERSON)} FROM students ORDER BY id")
    }
    for name in agents:
        people.setdefault(name, dict.fromkeys(_PERSON, "") | {"name": name, "agent": name, "on_roster": False})
    columns = [*_PERSON, "points", "counted", "on_roster", "blocked"]
    columns += [f"{place} {figure}" for place in tables for figure in _FIGURES]
    records = [person | _results(agents[name], tables, add_up) for name, person in people.items()]
    return Sheet(columns, [[record[column] for column in columns] for record in records])


def _results(agents: dict[str, Row], tables: dict[str, Environment], add_up: bool) -> dict[str, Any]:
    cells: dict[str, Any] = {"blocked": any(agent["blocked"] for agent in agents.values())}
    earned: dict[str, float] = {}
    for place, table in tables.items():
        runs, rating = (agents[place]["finished"], agents[place]["rating"]) if place in agents else (0, None)
        if table.grades:
            earned[place] = 0 if rating is None else table.points(rating) or 0
        cells |= {f"{place} runs": runs, f"{place} rating": rating, f"{place} points": earned.get(place)}

    choices = [list(earned)] if add_up else [[place] for place in earned]
    choices.append([place for place in _ADDED_UP if place in earned])
    best = max(choices, key=lambda choice: sum(earned[place] for place in choice))
    points = sum(earned[place] for place in best) if earned else None
    return cells | {"points": points, "counted": " + ".join(place for place in best if earned[place])}
