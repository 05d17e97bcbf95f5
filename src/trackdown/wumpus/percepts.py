"""Percepts and actions as the two editions write them."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from math import isfinite, isnan
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from trackdown.core.arrays import Floats
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.storage.documents import JSON, validate
from trackdown.grid import Point
from trackdown.wumpus import readings
from trackdown.wumpus.cave import MAX_CHANCES, Cave, Square, as_square, size_to_hold

MAX_STEPS = 1000
NOTE_KEY = "trackdown"  # What a saved percept holds besides the server's fields.

_log = logging.getLogger(__name__)
_NOISE_KEY = "wumpus"


class _Step(BaseModel):
    model_config = ConfigDict(extra="allow")

    tracker: Square | None = None
    gps: Square | None = None
    # Checked one by one, so that an entry that we do not know can hold anything.
    microphones: dict[str, Any] = Field(default_factory=dict)


class _Percept2026(BaseModel):
    model_config = ConfigDict(extra="allow")

    sensors: Annotated[list[_Step], Field(min_length=1, max_length=MAX_STEPS)]
    attempts: Annotated[int, Field(alias="remaining-attempts", ge=1, le=MAX_CHANCES)]


class _Percept2022(BaseModel):
    model_config = ConfigDict(extra="allow")

    time: Annotated[int, Field(alias="remaining-time", ge=0, lt=MAX_CHANCES)]
    places: Annotated[dict[str, Square], Field(alias="sensor-locations")]
    history: Annotated[list[dict[str, Any]], Field(alias="sensor-history", min_length=1, max_length=MAX_STEPS)]
    seen: Annotated[Any, Field(alias="wumpus-locations")] = None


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
        With the columns of `Runs`.
    chances_left
        Counts this chance, so it is 1 at the last.
    """

    cave: Cave
    readings: Floats
    chances_left: int

    @classmethod
    def from_json(cls, document: JSON, cave: Cave | None = None, *, enlarge: bool = False) -> "Percept":
        """Read a percept of either edition. `cave` gives the rules that it does not show, if not the edition's.

        The course does not publish these formats whole, so what is not known is left out, with a warning.
        A microphone outside the cave is refused, unless the cave may `enlarge` to hold it.
        """
        if not isinstance(document, dict):
            raise InputError("a percept must be a JSON object")
        old_keys = {"remaining-time", "sensor-history", "sensor-locations"} & set(document)
        edition = 2022 if len(old_keys) > len({"sensors", "remaining-attempts"} & set(document)) else 2026
        steps, chances_left = _read_2022(document) if edition == 2022 else _read_2026(document)
        microphones = frozenset(place for step in steps for place in step.reports)
        sensors = [name for name in ("tracker", "gps", "noise") if any(getattr(s, name) is not None for s in steps)]
        sensors += ["microphones"] * bool(microphones)
        cave = _rules(cave, edition, tuple(sensors), microphones, chances_left, enlarge)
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
            return {"sensors": _write_steps(cave, rows), "remaining-attempts": self.chances_left}
        names = [f"s{number}" for number in range(1, len(cave.microphones) + 1)]
        document: dict[str, Any] = {
            "remaining-time": self.chances_left - 1,
            "sensor-locations": dict(zip(names, map(list, cave.microphones), strict=True)),
            "sensor-history": [dict(zip(names, map(int, row[readings.MICROPHONES]), strict=True)) for row in rows],
        }
        if "tracker" in cave.sensors:
            document["wumpus-locations"] = [list(map(int, row[readings.TRACKER])) for row in rows]
        return document

    def __repr__(self) -> str:
        sensors = ", ".join(self.cave.sensors) or "no sensor"
        return f"Percept({counted(len(self.readings), 'reading')} of {sensors}, chances_left={self.chances_left})"


PerceptLike: TypeAlias = Percept | dict[str, JSON]


def action_text(edition: int, portal: Point | None) -> str:
    """A portal, or waiting, in an edition's words."""
    if portal is None:
        return "wait" if edition == 2022 else "WAIT"
    return ("portal({}, {})" if edition == 2022 else "PORTAL {},{}").format(*portal)


def read_action(cave: Cave, action: object) -> Point | None:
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
    given: Cave | None,
    edition: int,
    sensors: tuple[str, ...],
    microphones: frozenset[Point],
    chances_left: int,
    enlarge: bool,
) -> Cave:
    cave = given or validate(Cave, {"edition": edition})
    width, height = size_to_hold(cave, microphones if enlarge else ())
    return cave.but(
        edition=edition,
        width=width,
        height=height,
        sensors=sensors,
        microphones=tuple(microphones),
        chances=max(cave.chances, chances_left),
    )


def _read_2026(document: JSON) -> tuple[list[_Reading], int]:
    percept = validate(_Percept2026, document)
    _leave_out((percept.model_extra or {}).keys() - {NOTE_KEY})
    sensors, tracker = percept.sensors, None
    if any(step.model_extra for step in sensors):
        # "GPS" is a slip of the keyboard, and taking it for the tracker would be wrong.
        sensors = validate(_Percept2026, document | {"sensors": list(map(_respelt, document["sensors"]))}).sensors
        tracker = _tracker_key(sensors)
    steps = []
    for index, step in enumerate(sensors):
        reading, extra = _Reading({}, step.tracker, step.gps), step.model_extra or {}
        for key, report in step.microphones.items():
            if report is None:
                continue
            field = f"sensors[{index}].microphones.{key}"
            if (square := _square(key)) is not None:
                reading.reports[square] = _report(report, field)
            elif key.strip().lower() == _NOISE_KEY:
                reading.noise = _number(report, field)
            else:
                _leave_out([f"microphones.{key}"])
        if extra:
            reading.tracker = _square(extra.get(tracker)) if tracker else reading.tracker
            _leave_out(extra.keys() - {tracker})
        steps.append(reading)
    return steps, percept.attempts


def _respelt(step: dict[str, Any]) -> dict[str, Any]:
    known = _Step.model_fields.keys() - step.keys()
    return {key.strip().lower() if key.strip().lower() in known else key: value for key, value in step.items()}


def _tracker_key(steps: list[_Step]) -> str | None:
    """The one unknown key that holds squares, unless the tracker has its usual key."""
    keys = {key for step in steps for key, value in (step.model_extra or {}).items() if _square(value)}
    if len(keys) != 1 or any(step.tracker for step in steps):
        return None
    _warn_once(f"Taking the sensor {min(keys)!r:.60} as the tracker")
    return min(keys)


def _read_2022(document: JSON) -> tuple[list[_Reading], int]:
    percept, steps = validate(_Percept2022, document), []
    _leave_out((percept.model_extra or {}).keys() - {NOTE_KEY})
    if len(set(percept.places.values())) < len(percept.places):
        raise InputError("sensor-locations: two microphones are on one square")
    seen = None if percept.seen is None else _locations(percept.seen, len(percept.history))
    for index, reports in enumerate(percept.history):
        reading = _Reading({}, seen[index] if seen else None)
        for name, report in reports.items():
            if name not in percept.places:
                _leave_out([f"sensor-history.{name}"])
            elif report is not None:
                reading.reports[percept.places[name]] = _report(report, f"sensor-history[{index}].{name}")
        steps.append(reading)
    return steps, percept.time + 1


def _locations(given: JSON, count: int) -> list[Point | None] | None:
    """Where the Wumpus was seen in each of `count` steps, or None if the list does not tell."""
    if not isinstance(given, list | tuple) or len(given) < count:
        _warn_once("There are fewer wumpus-locations than readings, so their steps are not known; ignoring them")
        return None
    if len(given) > count:
        _warn_once("There are more wumpus-locations than readings; taking the last one to be where the Wumpus is now")
    squares = [_square(each) for each in given[-count:]]
    if None in squares:
        _warn_once("Ignoring the wumpus-locations that are not squares")
    return squares


def _square(value: JSON) -> Point | None:
    try:
        return as_square([value["x"], value["y"]] if isinstance(value, dict) and value.keys() == {"x", "y"} else value)
    except ValueError:
        return None


def _number(value: JSON, field: str) -> float:
    try:
        if isfinite(number := float(value)):
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{field}: must be a finite number")


def _report(value: JSON, field: str) -> float:
    if (number := value if type(value) is int else _number(value, field)) not in (0, 1, 2):
        raise InputError(f"{field}: is {number!s:.20}, but a microphone reports 0, 1 or 2")
    return number


def _leave_out(keys: Iterable[str]) -> None:
    for key in keys:
        _warn_once(f"Ignoring {key!r:.60} in the percept, which is not a field that trackdown knows")


@lru_cache(maxsize=1024)
def _warn_once(message: str) -> None:
    _log.warning("%s", message)


@lru_cache(maxsize=4096)
def _write_reports(microphones: tuple[Point, ...], *reports: float) -> dict[str, float]:
    """A server writes the same few combinations again and again."""
    return {f"{x},{y}": int(report) for (x, y), report in zip(microphones, reports, strict=True) if not isnan(report)}


def _write_steps(cave: Cave, rows: list[list[float]]) -> list[dict[str, Any]]:
    """A reading that a step lacks is left out."""
    steps: list[dict[str, Any]] = [{} for _ in rows]
    if {"microphones", "noise"} & set(cave.sensors):
        for step, row in zip(steps, rows, strict=True):
            step["microphones"] = _write_reports(cave.microphones, *row[readings.MICROPHONES]).copy()
            if "noise" in cave.sensors and not isnan(row[readings.NOISE]):
                step["microphones"][_NOISE_KEY] = row[readings.NOISE]
    for name, columns in ("gps", readings.GPS), ("tracker", readings.TRACKER):
        if name in cave.sensors:
            for step, row in zip(steps, rows, strict=True):
                x, y = row[columns]
                if not isnan(x):
                    step[name] = f"{int(x)},{int(y)}"
    return steps
