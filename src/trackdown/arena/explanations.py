"""What each of a step's readings tells a person who has just met the game."""

from math import isnan
from typing import TypedDict

from trackdown.core.arrays import Floats
from trackdown.grid import Point
from trackdown.wumpus import Cave, readings

_REPORTS = {
    2: ("Loud (2)", "The Wumpus is close by, or it is a false alarm."),
    1: ("Quiet (1)", "It is within earshot but not on that square, or it is a false alarm."),
    0: ("Silent (0)", "It is out of earshot."),
}


class Note(TypedDict):
    """A reading, and what follows from it."""

    reading: str
    meaning: str


def square_text(square: Point) -> str:
    """A square as the protocol writes it: column, then row."""
    return "{},{}".format(*square)


def fix_of(row: Floats, columns: slice) -> Point | None:
    """The square that the GPS or the tracker gave, if the cave has that sensor."""
    x, y = row[columns]
    return None if isnan(x) else (int(x), int(y))


def gps_area(cave: Cave, fix: Point) -> tuple[Point, Point]:
    """The top left and the bottom right of the squares from which a fix can have come."""
    (x, y), radius = fix, cave.gps_radius
    top_left = max(x - radius, 0), max(y - radius, 0)
    return top_left, (min(x + radius, cave.width - 1), min(y + radius, cave.height - 1))


def explain(cave: Cave, row: Floats, *, secret: bool) -> list[Note]:
    """A note for each reading in a row. Where the rules are `secret`, the readings stand alone."""
    notes = []
    if tracker := fix_of(row, readings.TRACKER):
        notes.append(Note(reading=f"Tracker {square_text(tracker)}.", meaning="The Wumpus is on that square."))
    if fix := fix_of(row, readings.GPS):
        notes.append(Note(reading=f"GPS {square_text(fix)}.", meaning=_meaning_of_fix(cave, fix)))
    if not isnan(noise := row[readings.NOISE]):
        notes.append(Note(reading=f"Noise {noise:.2f}.", meaning=_meaning_of_noise(cave, noise)))
    heard = list(zip(cave.microphones, row[readings.MICROPHONES], strict=True))
    for level, (name, meaning) in _REPORTS.items():
        if places := [square_text(place) for place, report in heard if report == level]:
            notes.append(Note(reading=f"{name} at {_listing(places)}.", meaning=meaning))
    if secret:
        notes = [Note(reading=note["reading"], meaning="") for note in notes]
    return notes or [Note(reading="No readings.", meaning="This cave has no sensors.")]


def _meaning_of_fix(cave: Cave, fix: Point) -> str:
    (left, top), (right, bottom) = gps_area(cave, fix)
    is_inside = 0 <= fix[0] < cave.width and 0 <= fix[1] < cave.height
    where = f"The Wumpus is in the blue frame: {_span('column', left, right)}, {_span('row', top, bottom)}."
    return where if is_inside else f"The fix lies outside the cave. {where}"


def _listing(items: list[str]) -> str:
    """Squares have commas of their own."""
    *others, last = items
    return f"{'; '.join(others)} and {last}" if others else last


def _span(name: str, first: int, last: int) -> str:
    return f"{name} {first}" if first == last else f"{name}s {first} to {last}"


def _meaning_of_noise(cave: Cave, noise: float) -> str:
    stayed, moved = (low <= noise <= high for low, high in (cave.noise.stay, cave.noise.move))
    if stayed and moved:
        return "Both a move and a stay can make this noise."
    return f"Only a {'stay' if stayed else 'move'} makes this noise."
