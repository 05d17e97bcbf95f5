"""Percepts and actions as the two editions write them."""

import logging
import re
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from trackdown.core.arrays import Floats
from trackdown.core.documents import validate
from trackdown.core.errors import InputError
from trackdown.grid import Point
from trackdown.wumpus import readings
from trackdown.wumpus.cave import MAX_CHANCES, Cave, Square, as_square

MAX_STEPS = 1000

_log = logging.getLogger(__name__)
_Number = Annotated[float, Field(allow_inf_nan=False)]
_NOISE_KEY = "wumpus"


class _Step(BaseModel):
    model_config = ConfigDict(extra="allow")

    tracker: Square | None = None
    gps: Square | None = None
    microphones: dict[str, _Number] = {}


class _Percept2026(BaseModel):
    model_config = ConfigDict(extra="forbid")

    sensors: Annotated[list[_Step], Field(min_length=1, max_length=MAX_STEPS)]
    attempts: Annotated[int, Field(alias="remaining-attempts", ge=1, le=MAX_CHANCES)]


class _Percept2022(BaseModel):
    model_config = ConfigDict(extra="forbid")

    time: Annotated[int, Field(alias="remaining-time", ge=0, lt=MAX_CHANCES)]
    places: Annotated[dict[str, Square], Field(alias="sensor-locations")]
    history: Annotated[list[dict[str, _Number]], Field(alias="sensor-history", min_length=1, max_length=MAX_STEPS)]
    seen: Annotated[list[Square] | None, Field(alias="wumpus-locations")] = None


@dataclass
class _Reading:
    reports: dict[Point, float]
    tracker: Point | None = None
    gps: Point | None = None
    noise: float | None = None


@dataclass(frozen=True, eq=False)
class Percept:
    """What an agent knows at one chance.

    Attributes
    ----------
    cave
        The rules, with the sensors that the percept shows.
    readings : (steps, columns)
    chances_left
        Counts this chance, so it is 1 at the last.
    """

    cave: Cave
    readings: Floats
    chances_left: int

    @classmethod
    def from_json(cls, document: Any, cave: Cave | None = None) -> "Percept":
        """Read a percept of either edition. `cave` gives its size, walls and motion, if not the edition's."""
        if not isinstance(document, dict):
            raise InputError("a percept must be a JSON object")
        edition = 2022 if {"remaining-time", "sensor-history", "sensor-locations"} & set(document) else 2026
        steps, chances_left = _read_2022(document) if edition == 2022 else _read_2026(document)
        microphones = frozenset(place for step in steps for place in step.reports)
        sensors = [name for name in ("tracker", "gps", "noise") if any(getattr(s, name) is not None for s in steps)]
        cave = _rules(cave, edition, (*sensors, *["microphones"] * bool(microphones)), microphones, chances_left)
        table = readings.blank(cave, len(steps))
        for row, step in zip(table, steps, strict=True):
            row[readings.TRACKER], row[readings.GPS] = step.tracker or np.nan, step.gps or np.nan
            row[readings.NOISE] = np.nan if step.noise is None else step.noise
            row[readings.MICROPHONES] = [step.reports.get(place, np.nan) for place in cave.microphones]
        return cls(cave, table, chances_left)

    @classmethod
    def of_run(cls, cave: Cave, run: Floats, chance: int) -> "Percept":
        """The percept at a chance, counted from 0, of a simulated run's readings."""
        return cls(cave, run[: cave.readings + chance], cave.chances - chance)

    def to_json(self) -> dict[str, Any]:
        """The percept as its edition's server writes it."""
        cave, rows = self.cave, self.readings.tolist()
        if cave.wording == 2026:
            return {"sensors": [_write_step(cave, row) for row in rows], "remaining-attempts": self.chances_left}
        names = [f"s{number}" for number in range(1, len(cave.microphones) + 1)]
        document: dict[str, Any] = {
            "remaining-time": self.chances_left - 1,
            "sensor-locations": dict(zip(names, map(list, cave.microphones), strict=True)),
            "sensor-history": [dict(zip(names, map(int, row[readings.MICROPHONES]), strict=True)) for row in rows],
        }
        if "tracker" in cave.sensors:
            document["wumpus-locations"] = [list(map(int, row[readings.TRACKER])) for row in rows]
        return document


def action_text(edition: int, portal: Point | None) -> str:
    """A portal, or waiting, in an edition's words."""
    if portal is None:
        return "wait" if edition == 2022 else "WAIT"
    return ("portal({}, {})" if edition == 2022 else "PORTAL {},{}").format(*portal)


def read_action(cave: Cave, action: Any) -> Point | None:
    """The portal that an action's text asks for, or None for waiting."""
    if action == action_text(cave.wording, None):
        return None
    pattern = (
        r"portal\(([0-9]{1,4}), ?([0-9]{1,4})\)" if cave.wording == 2022 else r"PORTAL ([0-9]{1,4}), ?([0-9]{1,4})"
    )
    match = re.fullmatch(pattern, action) if isinstance(action, str) else None
    if not match or int(match[1]) >= cave.width or int(match[2]) >= cave.height:
        forms = " or ".join(repr(action_text(cave.wording, each)) for each in (None, (cave.width - 1, cave.height - 1)))
        raise InputError(f"Invalid action {repr(action)[:60]}: send {forms}, or another square of the cave")
    return int(match[1]), int(match[2])


@lru_cache(maxsize=64)
def _rules(
    given: Cave | None, edition: int, sensors: tuple[str, ...], microphones: frozenset[Point], chances_left: int
) -> Cave:
    cave = given or validate(Cave, {"edition": edition})
    chances = max(cave.chances, chances_left)
    return cave.but(edition=edition, sensors=sensors, microphones=tuple(microphones), chances=chances)


def _read_2026(document: Any) -> tuple[list[_Reading], int]:
    percept, steps = validate(_Percept2026, document), []
    for index, step in enumerate(percept.sensors):
        reading = _Reading({}, step.tracker, step.gps, step.microphones.pop(_NOISE_KEY, None))
        for key, report in step.microphones.items():
            field = f"sensors[{index}].microphones.{key}"
            reading.reports[_square(key, f"{field}: is neither a square nor {_NOISE_KEY!r}")] = _report(report, field)
        for key, value in (step.model_extra or {}).items():
            unknown = f"sensors[{index}].{key}: is not a known sensor"
            # "GPS" is a slip of the keyboard, and taking it for the tracker would be wrong in silence.
            if reading.tracker is not None or key.strip().lower() in ("gps", "microphones"):
                raise InputError(unknown)
            reading.tracker = _square(value, unknown)
            _announce_tracker(key)
        steps.append(reading)
    return steps, percept.attempts


def _read_2022(document: Any) -> tuple[list[_Reading], int]:
    percept, steps = validate(_Percept2022, document), []
    if len(set(percept.places.values())) < len(percept.places):
        raise InputError("sensor-locations: two microphones are on one square")
    if percept.seen is not None and len(percept.seen) != len(percept.history):
        raise InputError(f"wumpus-locations: has {len(percept.seen)} steps, and sensor-history {len(percept.history)}")
    for index, reports in enumerate(percept.history):
        reading = _Reading({}, percept.seen[index] if percept.seen else None)
        for name, report in reports.items():
            field = f"sensor-history[{index}].{name}"
            if name not in percept.places:
                raise InputError(f"{field}: is not in sensor-locations")
            reading.reports[percept.places[name]] = _report(report, field)
        steps.append(reading)
    return steps, percept.time + 1


def _square(value: Any, complaint: str) -> Point:
    try:
        return as_square(value)
    except ValueError:
        raise InputError(complaint) from None


def _report(value: float, field: str) -> float:
    if value not in (0, 1, 2):
        raise InputError(f"{field}: is {value:g}, but a microphone reports 0, 1 or 2")
    return value


@cache
def _announce_tracker(key: str) -> None:
    _log.warning("Taking the sensor %r as the tracker", key)


def _write_step(cave: Cave, row: list[float]) -> dict[str, Any]:
    step: dict[str, Any] = {}
    if {"microphones", "noise"} & set(cave.sensors):
        reports = zip(cave.microphones, row[readings.MICROPHONES], strict=True)
        step["microphones"] = {f"{x},{y}": int(report) for (x, y), report in reports}
    if "noise" in cave.sensors:
        step["microphones"][_NOISE_KEY] = row[readings.NOISE]
    for name, columns in ("gps", readings.GPS), ("tracker", readings.TRACKER):
        if name in cave.sensors:
            step[name] = "{:.0f},{:.0f}".format(*row[columns])
    return step
