"""A run as data for the pages' scripts."""

import json
from sqlite3 import Row
from typing import Any

import numpy as np

from trackdown.arena.truth import Truth
from trackdown.grid import Point
from trackdown.wumpus import action_text, readings, square_beliefs


def scene(truth: Truth, waits: int, *, over: bool, portal: Point | None = None) -> dict[str, Any]:
    """The cave and each step up to a decision. The Wumpus's true squares are there only once the run is `over`."""
    cave, rows = truth.cave, truth.percept(waits).readings
    beliefs, forecasts = (each.round(4).tolist() for each in square_beliefs(cave, rows))
    steps = [
        {
            "tracker": row[readings.TRACKER].tolist() if "tracker" in cave.sensors else None,
            "gps": row[readings.GPS].tolist() if "gps" in cave.sensors else None,
            "noise": None if np.isnan(row[readings.NOISE]) else row[readings.NOISE],
            "reports": row[readings.MICROPHONES].tolist(),
            "belief": belief,
            "forecast": forecast,
        }
        for row, belief, forecast in zip(rows, beliefs, forecasts, strict=True)
    ]
    ending = {"path": cave.grid.points[truth.cells[: len(rows) + 1]].tolist(), "portal": portal} if over else {}
    return {"cave": cave.model_dump(), "steps": steps, **ending}


def replay(truth: Truth, run: Row) -> dict[str, Any]:
    """A finished run, with what was done and what was best at each decision. The latter waits for the analyst."""
    portal = None if run["x"] is None else (run["x"], run["y"])
    wording = truth.cave.wording
    verdicts = json.loads(run["verdicts"] or "[]")
    decisions = []
    for chance in range(run["waits"] + 1):
        last = chance == run["waits"]
        gave_up = last and portal is None and chance + 1 < truth.cave.chances
        decision: dict[str, Any] = {
            "did": "abandon the run" if gave_up else action_text(wording, portal if last else None)
        }
        if verdicts:
            x, y, now, waiting = verdicts[chance]
            value = run["chance"] if last else waiting
            best = max(now, waiting)
            # Where the agent's choice ties with the best, it is the best.
            words = decision["did"] if value > best - 1e-6 else action_text(wording, (x, y) if now >= waiting else None)
            decision |= {
                "value": value,
                "best": words,
                "bestValue": best,
                "square": [x, y],
                "now": now,
                "waiting": waiting,
            }
        decisions.append(decision)
    return scene(truth, run["waits"], over=True, portal=portal) | {"decisions": decisions}
