"""``trackdown wumpus watch``."""

import secrets
from pathlib import Path
from typing import Annotated

import typer

from trackdown.cli.options import CaveFile, Delay, FreshSeed, Policy, PolicyChoice, Threshold
from trackdown.core.errors import InputError


def watch(
    environment: Annotated[
        str,
        typer.Argument(metavar="ENV", help="An environment or a cave file to play in, or a percept (.json) to replay."),
    ] = "ss26-2.2.5",
    seed: FreshSeed = None,
    delay: Delay = 0.8,
    cave: CaveFile = None,
    policy: PolicyChoice = Policy.optimal,
    threshold: Threshold = None,
) -> None:
    """Watch one run, step by step: the readings, where the Wumpus may be, and where it may go next."""
    from trackdown import wumpus
    from trackdown.cli import terminal
    from trackdown.cli.wumpus.files import read_percept
    from trackdown.cli.wumpus.frames import Film

    with terminal.showing_progress() as progress:
        agent = wumpus.Agent(policy=policy.value, threshold=threshold, progress=progress)
        if environment.lower().endswith(".json") or environment == "-":
            percept, blunder = read_percept(Path(environment), cave)
            shown = list(Film(Path(environment).name, agent, terminal.out.width).replay(percept, blunder))
        elif cave:
            raise InputError("--cave goes with a percept. To watch a run in a cave, give its file as ENV")
        else:
            chosen = wumpus.environment(environment)
            seed = secrets.randbelow(100_000) if seed is None else seed
            film = Film(f"{chosen.name}, seed {seed}", agent, terminal.out.width)
            shown = list(film.run(chosen.cave, wumpus.simulate(chosen.cave, rng=seed)))
    terminal.animate(shown, delay)
