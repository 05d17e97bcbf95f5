"""``trackdown ghosts watch``."""

import secrets
from pathlib import Path
from typing import Annotated, Any

import typer

from trackdown.cli.ghosts.options import (
    HUNTERS,
    FilterChoice,
    Ghosts,
    Kind,
    KindChoice,
    MaxRounds,
    MazeName,
    Particles,
    rules_for,
)
from trackdown.cli.options import Delay, FreshSeed
from trackdown.cli.users_code import showing_traceback
from trackdown.core.display.words import counted


@showing_traceback()
def watch(
    maze: MazeName = "manor",
    hunter: Annotated[str, typer.Option(metavar="NAME", help=f"Who hunts: {HUNTERS}.")] = "planner",
    tracker: FilterChoice = None,
    seed: FreshSeed = None,
    kind: KindChoice = Kind.random,
    ghosts: Ghosts = None,
    particles: Particles = None,
    max_rounds: MaxRounds = None,
    delay: Delay = 0.2,
    gif: Annotated[Path | None, typer.Option(help="Save the game as this GIF instead.")] = None,
) -> None:
    """Watch one game, with each ghost's belief in its own colour."""
    from trackdown.cli import terminal
    from trackdown.cli.ghosts.frames import frame
    from trackdown.ghosts import hunt, new_game

    seed = secrets.randbelow(100_000) if seed is None else seed
    rules = rules_for(maze, kind, ghosts, max_rounds, seed)
    game, follower = new_game(rules, tracker, particles=particles, rng=seed)
    rounds = hunt(game, hunter, follower)
    if gif is None:
        terminal.animate((frame(f"{maze}, seed {seed}", game, beliefs, reveal=True) for beliefs in rounds), delay)
        return
    from trackdown.plot import hunt_frame, save_gif

    with terminal.showing_progress() as progress:

        def draw(beliefs: Any) -> Any:
            progress(f"Drawing: round {game.rounds}", game.caught, rules.n_ghosts)
            return hunt_frame(game, beliefs)

        save_gif(map(draw, rounds), gif, seconds=delay)
    terminal.out.print(f"Saved {counted(game.rounds, 'round')} of seed {seed} to {gif}", soft_wrap=True)
