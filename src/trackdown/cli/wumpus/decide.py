"""``trackdown wumpus decide``."""

from pathlib import Path
from typing import Annotated

import typer

from trackdown.cli.options import AsJson, CaveFile
from trackdown.core.display.words import counted


def decide(
    percept: Annotated[
        Path, typer.Argument(help="A JSON file with one percept of either edition, or - for standard input.")
    ],
    cave: CaveFile = None,
    as_json: AsJson = False,
) -> None:
    """Say what to do on one percept, and show where the Wumpus goes next."""
    from trackdown import wumpus
    from trackdown.cli import terminal
    from trackdown.cli.heatmap import heat_map
    from trackdown.cli.wumpus.files import read_percept
    from trackdown.cli.wumpus.frames import worth_of_waiting

    seen, _ = read_percept(percept, cave)
    with terminal.showing_progress() as progress:
        decision = wumpus.Agent(progress=progress).decide(seen)
    if as_json:
        terminal.print_json(vars(decision) | {"next_square": decision.next_square.tolist()})
        return
    out = terminal.out
    out.print(decision.action, style="bold")
    out.print("Portal now on {},{}: {:.1%}".format(*decision.square, decision.portal_chance))
    out.print(f"Waiting: {worth_of_waiting(decision)}, with {counted(seen.chances_left - 1, 'more chance')}")
    out.print("\nThe Wumpus's next square, in percent (* the best portal):")
    out.print(heat_map(seen.cave.grid, decision.next_square, {decision.square: "*"}, columns=out.width), crop=False)
