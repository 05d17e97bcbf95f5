"""``trackdown wumpus learn``."""

from pathlib import Path
from typing import Annotated

import typer

from trackdown.cli.options import AsJson


def learn(
    percepts: Annotated[Path, typer.Argument(help="A file with a percept on each line, as play --record writes it.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The cave file to write.", show_default="standard output")
    ] = None,
    cave: Annotated[
        Path | None, typer.Option(help="A cave file to start from and compare with.", show_default="the course's cave")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Work out the cave's size, walls, motion, GPS and noise from percepts, and write them as a cave file."""
    from trackdown import wumpus
    from trackdown.cli import terminal
    from trackdown.core.storage.files import check_outputs

    check_outputs([output], [percepts, cave])
    with terminal.showing_progress() as progress:
        found = wumpus.learn(percepts, wumpus.Cave.load(cave) if cave else None, progress=progress)
    if output:
        found.save(output)
    if as_json:
        terminal.print_json(
            {
                "runs": found.runs,
                "differs": found.differs,
                "fits": found.fits,
                "cave": found.cave.model_dump(),
                "intervals": dict(found.intervals),
                "possible_walls": found.possible_walls,
                "impossible_runs": found.impossible_runs,
            }
        )
    elif output:
        rows = [
            [name, f"{value:g}", "{:g} to {:g}".format(*found.intervals[name])]
            for name, value in found.estimates.items()
        ]
        terminal.print_table(["", "Estimate", "95% interval"], rows)
    else:
        print(found.to_toml(), end="")

    terminal.err.print(found.verdict, style=None if found.fits else "yellow", soft_wrap=True)
