"""One Wumpus run as a series of terminal pictures."""

from collections.abc import Iterator

from rich.text import Text

from trackdown.cli.heatmap import heat_map
from trackdown.core.arrays import Floats
from trackdown.grid import Point
from trackdown.wumpus import Agent, Cave, Percept, Runs, readings, square_beliefs


def frames(title: str, cave: Cave, run: Runs, agent: Agent, columns: int) -> Iterator[Text]:
    """A picture for each step of the first of `run`, up to the portal and its result."""
    grid = cave.grid
    rows = run.readings[0]
    cells = run.cells[0]

    def picture(heading: str, chances: Floats, marks: list[tuple[Point, str]], lines: list[str]) -> Text:
        joined: dict[Point, str] = {}
        for point, mark in marks:
            joined[point] = joined.get(point, "") + mark
        parts = [
            Text(f"{title}: {heading}", "bold"),
            heat_map(grid, chances, joined, columns=columns),
            *map(Text, lines),
        ]
        return Text("\n", no_wrap=True, overflow="ignore").join(parts)

    for step, here in enumerate(square_beliefs(cave, rows)[0]):
        chance = step + 1 - cave.readings
        decision = agent.decide(Percept.of_run(cave, rows, chance)) if chance >= 0 else None
        verdict = "Only watching so far"
        if decision:
            verdict = (
                f"Chance {chance + 1} of {cave.chances}: portal {decision.portal_chance:.1%}, "
                f"waiting {decision.waiting_chance:.1%} -> {decision.action}"
            )
        marks = [(grid.point(cells[step]), "W"), *((place, "m") for place in cave.microphones)]
        legend = "Belief in percent. W the Wumpus" + ", m a microphone" * bool(cave.microphones)
        yield picture(f"step {step + 1}", here, marks, [legend, _describe(cave, rows[step]), verdict])
        if decision and decision.opens_portal:
            truth = grid.point(cells[step + 1])
            result = "Caught!" if truth == decision.square else "Missed: the Wumpus went to {},{}.".format(*truth)
            lines = ["Forecast in percent. W the Wumpus, * the portal", verdict, result]
            yield picture("the portal opens", decision.next_square, [(truth, "W"), (decision.square, "*")], lines)
            return


def _describe(cave: Cave, row: Floats) -> str:
    reports = zip(cave.microphones, row[readings.MICROPHONES], strict=True)
    words = {
        "tracker": "{:.0f},{:.0f}".format(*row[readings.TRACKER]),
        "gps": "{:.0f},{:.0f}".format(*row[readings.GPS]),
        "noise": f"{row[readings.NOISE]:.2f}",
        "microphones": " ".join(f"{x},{y}={report:.0f}" for (x, y), report in reports),
    }
    return "Readings: " + ("; ".join(f"{sensor} {words[sensor]}" for sensor in cave.sensors) or "none")
