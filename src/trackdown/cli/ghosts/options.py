"""What the ghost commands share."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from trackdown.ghosts import Rules


class Kind(StrEnum):
    random = "random"
    stationary = "stationary"
    directional = "directional"
    fleeing = "fleeing"
    dispersing = "dispersing"


HUNTERS = "planner, greedy, or your own as FILE.py:NAME"

MazeName = Annotated[
    str, typer.Argument(metavar="MAZE", help="A .lay file; cellar, hall or manor; or random:30x15:SEED.")
]
KindChoice = Annotated[Kind, typer.Option(help="How the ghosts move.")]
FilterChoice = Annotated[
    str | None,
    typer.Option(
        "--filter",
        metavar="NAME",
        help="How the hunter tracks them: exact, hints, particles, joint, or your own as FILE.py:NAME.",
        show_default="exact; joint for dispersing ghosts",
    ),
]
Ghosts = Annotated[int | None, typer.Option(min=1, help="Scatter this many ghosts.", show_default="the maze's own")]
Particles = Annotated[int | None, typer.Option(min=1, show_default="300 a ghost, or 600 joint")]
MaxRounds = Annotated[
    int | None, typer.Option(min=1, help="The cap on a game.", show_default="1,000, or cells times ghosts")
]


def rules_for(maze: str, kind: Kind, count: int | None, max_rounds: int | None, seed: int) -> "Rules":
    """The game that the options describe."""
    from trackdown.ghosts import Maze, Rules

    loaded = Maze.load(maze)
    return Rules(loaded if count is None else loaded.scattered(count, rng=seed), kind.value, max_rounds=max_rounds)
