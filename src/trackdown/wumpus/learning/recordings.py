"""Percepts of many runs: as a file with one a line, and as one table of readings a run."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from math import log
from pathlib import Path

from trackdown.core.arrays import Floats
from trackdown.core.errors import InputError
from trackdown.core.storage.documents import JSON, parse_json
from trackdown.core.storage.files import PathLike, blaming, read_text, reading
from trackdown.wumpus import readings
from trackdown.wumpus.cave import MAX_READINGS, Cave
from trackdown.wumpus.percepts import Percept, PerceptLike

_MEGABYTES = 200


@contextmanager
def recording(path: PathLike) -> Iterator[Callable[[JSON], None]]:
    """A function that adds a percept to a file at once. What the file holds stays, and must be percepts too."""
    if Path(path).is_file() and Path(path).stat().st_size:
        with reading(path) as file, blaming("is not a recording, so percepts cannot be added to it"):
            Percept.from_json(parse_json(file.readline()), enlarge=True)
            separator = "" if Path(path).read_bytes().endswith(b"\n") else "\n"
    else:
        separator = ""
    try:
        output = Path(path).open("a", encoding="utf-8", buffering=1)  # noqa: SIM115
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from None
    with output:
        output.write(separator)
        yield lambda percept: print(json.dumps(percept), file=output)


def read_percepts(path: PathLike, cave: Cave | None) -> list[Percept]:
    """The percepts in a file, which stand one after the other or in one JSON list."""
    text = read_text(path, megabytes=_MEGABYTES)
    percepts = []
    with blaming(path):
        for place, document in _documents(text):
            with blaming(place):
                percepts.append(Percept.from_json(document, cave, enlarge=True))
    return percepts


def _documents(text: str) -> Iterator[tuple[str, JSON]]:
    if text.lstrip().startswith("["):
        yield from ((f"percept {number}", each) for number, each in enumerate(parse_json(text), 1))
        return
    lines = text.split("\n")
    if text.lstrip().partition("\n")[0].strip() == "{":
        lines = [text]
    for number, line in enumerate(lines, 1):
        if line.strip():
            with blaming(f"line {number}"):
                document = parse_json(line)
            yield f"line {number}", document


def as_percepts(given: Iterable[PerceptLike], cave: Cave | None) -> list[Percept]:
    """Read those that are still JSON."""
    percepts = []
    for number, each in enumerate(given, 1):
        with blaming(f"percept {number}"):
            percepts.append(each if isinstance(each, Percept) else Percept.from_json(each, cave, enlarge=True))
    return percepts


def latest_of_each_run(percepts: Sequence[Percept]) -> list[Percept]:
    """Leave out each percept that another continues, since its readings would count twice."""
    continued = Counter((each.readings[:-1].tobytes(), each.chances_left + 1) for each in percepts)
    latest = []
    for each in percepts:
        key = each.readings.tobytes(), each.chances_left
        if continued[key]:
            continued[key] -= 1
        else:
            latest.append(each)
    return latest


def without_copies(runs: list[Floats], log_likelihoods: Floats) -> list[Floats]:
    """Leave out the repeats of any run that is far too unlikely to have happened twice."""
    could_repeat = log_likelihoods > -log(100 * len(runs) ** 2)
    keys = [
        index if could else run.tobytes() for index, (run, could) in enumerate(zip(runs, could_repeat, strict=True))
    ]
    return list(dict(zip(keys, runs, strict=True)).values())


def common_cave(percepts: Sequence[Percept]) -> Cave:
    """The percepts' cave, with every sensor that any of them shows, and with their numbers of readings and chances."""
    caves = list(dict.fromkeys(each.cave for each in percepts))
    cave = caves[0].but(
        width=max(each.width for each in caves),
        height=max(each.height for each in caves),
        sensors=sorted({sensor for each in caves for sensor in each.sensors}),
        microphones=sorted({square for each in caves for square in each.microphones}),
    )
    # A reading more is a chance less, so their sum is the same all through a run.
    total = Counter(len(each.readings) + each.chances_left for each in percepts).most_common(1)[0][0]
    chances = max(each.chances_left for each in percepts)
    if total == cave.readings + cave.chances and chances <= cave.chances:
        return cave
    return cave.but(readings=min(max(total - chances, 1), MAX_READINGS), chances=chances)


def readings_in(cave: Cave, percept: Percept) -> Floats:
    """A percept's readings, in the columns of a cave that has at least its microphones."""
    if percept.cave.microphones == cave.microphones:
        return percept.readings
    first = readings.MICROPHONES.start
    columns = [*range(first), *(first + cave.microphones.index(each) for each in percept.cave.microphones)]
    rows = readings.blank(cave, len(percept.readings))
    rows[:, columns] = percept.readings
    return rows
