"""A run as data for the pages' scripts."""

from dataclasses import replace
from typing import Any

import numpy as np

from trackdown.arena.explanations import explain, fix_of, gps_area, square_text
from trackdown.arena.truth import Truth
from trackdown.arena.verdicts import SLIGHT, Decision, Finished, costliest, decisions, worth_text
from trackdown.core.arrays import Floats
from trackdown.grid import Point
from trackdown.wumpus import Cave, readings, square_beliefs

_FARTHEST_PORTAL = 50  # In a secret cave a portal can be anywhere. One beyond this is drawn on the rim.


def scene(truth: Truth, waits: int) -> dict[str, Any]:
    """The cave and each step up to a decision. It holds nothing of the hidden state."""
    cave, rows = truth.cave, truth.percept(waits).readings
    steps = [_step(cave, row, secret=False) for row in rows]
    for step, belief, forecast in zip(steps, *square_beliefs(cave, rows), strict=True):
        step["belief"], step["forecast"] = belief.round(6).tolist(), forecast.round(6).tolist()
        step["gpsArea"] = step["gps"] and gps_area(cave, step["gps"])
    layout = cave.model_dump(include={"width", "height", "walls", "microphones", "readings", "chances"})
    return {"cave": layout, "steps": steps}


def replay(run: Finished) -> dict[str, Any]:
    """A finished run's scene, with its ending."""
    cave, shown, made = run.truth.cave, scene(run.truth, run.waits), decisions(run)
    square, worst = run.truth.next_square(run.waits), costliest(made)
    forecast = np.array(shown["steps"][-1]["forecast"])
    ending = _ending(run, made) | {
        "square": square,
        "path": cave.grid.points[run.truth.cells[: len(shown["steps"]) + 1]].tolist(),
        "account": f"The Wumpus ended on {square_text(square)}. {_compare(run.portal, made[-1].square, forecast)}",
        "summary": _summary(run, worst),
        "costliest": worst and worst.step,
        "pending": not run.verdicts,
        "score": run.score(run.result == "captured"),
        "expected": run.score(_probability(run.portal, forecast)),
    }
    return shown | {"ending": ending}


def secret_replay(run: Finished) -> dict[str, Any]:
    """A finished run with only what its agent was sent, and did. Even the cave is drawn just as far as that reaches."""
    cave = run.truth.cave
    steps = [_step(cave, row, secret=True) for row in run.truth.percept(run.waits).readings]
    known = [(0, 0), *cave.microphones, *(step[fix] for step in steps for fix in ("gps", "tracker") if step[fix])]
    if run.portal and max(run.portal) <= _FARTHEST_PORTAL:
        known.append(run.portal)
    width, height = (1 + np.max(known, axis=0)).tolist()
    layout = cave.model_dump(include={"microphones", "readings"})
    layout |= {"width": width, "height": height, "walls": []}
    ending: dict[str, Any] = _ending(run, decisions(replace(run, verdicts=()))) | {
        "square": run.portal if run.result == "captured" else None,
        "path": [],
        "account": "The cave is drawn only as far as the readings and the portal reach.",
        "summary": "This cave's rules are secret, so the replay shows only what the agent was told.",
    }
    return {"cave": layout, "steps": steps, "ending": ending}


def _step(cave: Cave, row: Floats, *, secret: bool) -> dict[str, Any]:
    return {
        "tracker": fix_of(row, readings.TRACKER),
        "gps": fix_of(row, readings.GPS),
        "reports": row[readings.MICROPHONES].tolist(),
        "notes": explain(cave, row, secret=secret),
    }


def _ending(run: Finished, made: list[Decision]) -> dict[str, Any]:
    return {"result": run.result, "portal": run.portal, "decisions": [_decision(run.truth.cave, each) for each in made]}


def _decision(cave: Cave, decision: Decision) -> dict[str, Any]:
    return {
        "step": decision.step,
        "did": decision.did,
        "best": decision.best,
        "square": decision.square,
        "cost": worth_text(cave, decision.cost) if decision.cost else None,
        "options": [{"action": action, "worth": worth_text(cave, value)} for action, value in decision.options],
    }


def _probability(portal: Point | None, forecast: Floats) -> float:
    """A portal from the time when the rules were secret can lie outside the cave."""
    height, width = forecast.shape
    return float(forecast[portal[1], portal[0]]) if portal and portal[0] < width and portal[1] < height else 0.0


def _compare(portal: Point | None, best: Point | None, forecast: Floats) -> str:
    """The portal beside the best square. Neither needs the policy, so a player hears of them at once."""
    most, had = forecast.max(), _probability(portal, forecast)
    if portal and had >= most - SLIGHT:
        return f"The portal was on the best square, {square_text(portal)}, which had {most:.1%}."
    y, x = np.argwhere(forecast == most)[0]
    chosen = f"The portal on {square_text(portal)} had {had:.1%}" if portal else "No portal opened"
    return f"{chosen}; the best square, {square_text(best or (x, y))}, had {most:.1%}."


def _summary(run: Finished, worst: Decision | None) -> str:
    if not run.verdicts:
        return "Not analysed yet. What each decision cost will appear here; in a new cave that can take some minutes."
    if worst is None:
        return "Every decision was the best one." + (" The miss was bad luck." if run.result == "missed" else "")
    cost = worth_text(run.truth.cave, worst.cost)
    return f"The costliest decision was at step {worst.step}: “{worst.did}” cost {cost}. “{worst.best}” was best."
