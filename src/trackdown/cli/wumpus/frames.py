"""One Wumpus run as a series of terminal pictures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from rich.text import Text

from trackdown.cli.heatmap import compact_heat_map, side_by_side
from trackdown.core.arrays import Floats
from trackdown.core.display.words import counted
from trackdown.grid import Point
from trackdown.wumpus import Agent, Blunder, Cave, Decision, Percept, Runs, believed_squares, readings


def worth_of_waiting(decision: Decision) -> str:
    """A percentage where it is a chance, and else a score."""
    if decision.waiting_chance is None:
        return f"{decision.waiting_value:.3f} after its cost"
    return f"{decision.waiting_chance:.1%}"


@dataclass(frozen=True)
class Film:
    """Draws the steps of a run, `columns` wide, with what `agent` makes of each."""

    title: str
    agent: Agent
    columns: int

    def run(self, cave: Cave, runs: Runs) -> Iterator[Text]:
        """The first of `runs`, up to the portal and its result."""
        for chance in range(cave.chances):
            percept = Percept.of_run(cave, runs.readings[0], chance)
            decision = self.agent.decide(percept)
            if decision.opens_portal:
                break
        path = [cave.grid.point(cell) for cell in runs.cells[0, : len(percept.readings) + 1]]
        yield from self._steps(percept, path)
        result = "Caught!" if path[-1] == decision.square else "Missed: the Wumpus went to {},{}.".format(*path[-1])
        if cave.waiting_cost:
            score = cave.score(path[-1] == decision.square, chance)
            result += f" After {counted(chance, 'wait')}, the score is {score:g}."
        marks = {decision.square: "O"} | {path[-1]: "W"}
        yield self._picture("the portal opens", percept, marks, [result])

    def replay(self, percept: Percept, blunder: Blunder | None) -> Iterator[Text]:
        """A percept's steps, and what a user's agent made of it."""
        yield from self._steps(percept, blunder.path if blunder else ())
        if blunder:
            verdict = (
                f"Your agent said {blunder.action}. The best was {blunder.best_action}, worth {blunder.loss:.2f} more."
            )
            yield self._picture("the Wumpus's next move", percept, {blunder.path[-1]: "W"}, [verdict])

    def _steps(self, last: Percept, path: Sequence[Point]) -> Iterator[Text]:
        cave, steps = last.cave, len(last.readings)
        for step in range(steps):
            percept = Percept(cave, last.readings[: step + 1], last.chances_left + steps - 1 - step)
            early = percept.chances_left - cave.chances
            if early > 0:
                verdict = f"The first chance comes after {counted(early, 'more reading')}."
            else:
                decision = self.agent.decide(percept)
                waiting = (
                    f"waiting is worth {worth_of_waiting(decision)}" if percept.chances_left > 1 else "it is the last"
                )
                verdict = f"Chance {1 - early} of {cave.chances}: {waiting}, so {decision.action}"
            marks = {path[step]: "W"} if path else {}
            yield self._picture(f"step {step + 1}", percept, marks, [_describe(cave, percept.readings[-1]), verdict])

    def _picture(self, heading: str, percept: Percept, marks: dict[Point, str], lines: list[str]) -> Text:
        cave = percept.cave
        present, following = believed_squares(percept)
        best = cave.grid.point(int(following[cave.grid.is_open].argmax()))
        marks = dict.fromkeys(cave.microphones, "m") | marks
        panels = {
            "Is now, in %": compact_heat_map(cave.grid, present),
            "Goes next, in %": compact_heat_map(cave.grid, following),
            "The cave": _map(cave, marks),
        }
        names = {"W": "the Wumpus", "O": "the portal", "m": "a microphone"}
        legend = ", ".join(f"{mark} {name}" for mark, name in names.items() if mark in marks.values())
        portal = "The best portal is on {},{}, with {:.1%}.".format(*best, following[best[1], best[0]])
        parts = [
            Text(f"{self.title}: {heading}", "bold"),
            side_by_side(panels, self.columns),
            Text(legend, "dim"),
            *map(Text, [*lines[:-1], portal, lines[-1]]),
        ]
        return Text("\n", no_wrap=True, overflow="ignore").join(parts)


def _map(cave: Cave, marks: dict[Point, str]) -> Text:
    text = Text(" ".join(str(x % 10) for x in range(cave.width)), no_wrap=True)
    text.stylize("dim")
    for y, row in enumerate(cave.grid.is_open):
        text.append("\n")
        for x, is_open in enumerate(row):
            mark = marks.get((x, y), "." if is_open else "#")
            text.append(" " * (x > 0) + mark, {"W": "bold red", "O": "bold cyan", "m": ""}.get(mark, "grey50"))
    return text


def _describe(cave: Cave, row: Floats) -> str:
    reports = zip(cave.microphones, row[readings.MICROPHONES], strict=True)
    words = {
        "tracker": "{:.0f},{:.0f}".format(*row[readings.TRACKER]),
        "gps": "{:.0f},{:.0f}".format(*row[readings.GPS]),
        "noise": f"{row[readings.NOISE]:.2f}",
        "microphones": " ".join(f"{x},{y}={report:.0f}" for (x, y), report in reports if not np.isnan(report)),
    }
    heard = [f"{sensor} {words[sensor]}" for sensor in cave.sensors if words[sensor] and "nan" not in words[sensor]]
    return "Readings: " + ("; ".join(heard) or "none")
