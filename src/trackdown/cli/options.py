"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from trackdown.core.errors import InputError


class Policy(StrEnum):
    optimal = "optimal"
    threshold = "threshold"
    at_once = "at-once"


class Protocol(StrEnum):
    v1 = "1"
    v0 = "0"
    y2022 = "2022"


AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
FreshSeed = Annotated[int | None, typer.Option(min=0, help="Repeat an earlier game.", show_default="a new one")]
Delay = Annotated[float, typer.Option(min=0, max=60, help="Seconds between steps, in a terminal.")]
PolicyChoice = Annotated[Policy, typer.Option(help="When to open the portal.")]
Threshold = Annotated[
    float | None,
    typer.Option(min=0, max=1, help="For --policy threshold: the chance to settle for.", show_default="the best"),
]
ArenaFile = Annotated[Path, typer.Option(help="The arena's SQLite file.")]
DEFAULT_ARENA = Path("arena.db")
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Share the work out on this Dask scheduler.")]
CaveFile = Annotated[Path | None, typer.Option(help="A cave file, where the cave is not the course's.")]


def point(text: str | None, option: str, kind: type = int) -> tuple[Any, Any]:
    """The two numbers of ``X,Y``."""
    try:
        x, y = map(kind, (text or "").strip("() ").replace(",", " ").split())
    except ValueError:
        raise InputError(f"{option} must be X,Y, such as 3,4, not {text!r}") from None
    return x, y
