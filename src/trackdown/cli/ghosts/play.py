"""``trackdown ghosts play``."""

import secrets
import sys
from collections.abc import Iterator

import typer

from trackdown.cli.ghosts.options import (
    FilterChoice,
    Ghosts,
    Kind,
    KindChoice,
    MaxRounds,
    MazeName,
    Particles,
    rules_for,
)
from trackdown.cli.options import FreshSeed
from trackdown.cli.users_code import showing_traceback

# For each move: its letter, then its arrow as terminals and as Windows send it.
_KEYS = [
    ("w", "\x1b[A", "\x1bOA", "\xe0H"),
    ("d", "\x1b[C", "\x1bOC", "\xe0M"),
    ("s", "\x1b[B", "\x1bOB", "\xe0P"),
    ("a", "\x1b[D", "\x1bOD", "\xe0K"),
    (" ",),
]


@showing_traceback()
def play(
    maze: MazeName = "cellar",
    tracker: FilterChoice = None,
    seed: FreshSeed = None,
    kind: KindChoice = Kind.random,
    ghosts: Ghosts = None,
    particles: Particles = None,
    max_rounds: MaxRounds = None,
) -> None:
    """Hunt from the keyboard, with the beliefs shown and the ghosts hidden."""
    from rich.text import Text

    from trackdown.cli import terminal
    from trackdown.cli.ghosts.frames import frame
    from trackdown.ghosts import new_game

    seed = secrets.randbelow(100_000) if seed is None else seed
    game, follower = new_game(rules_for(maze, kind, ghosts, max_rounds, seed), tracker, particles=particles, rng=seed)

    def frames() -> Iterator[Text]:
        moves = _moves()
        while True:
            picture = frame(f"{maze}, seed {seed}", game, follower.update(game.view), reveal=game.over)
            yield picture.append("" if game.over else "\nArrows or w a s d move, space waits, q quits.", "dim")
            if game.over or (move := next(moves, None)) is None:
                return
            game.play(move)

    terminal.animate(frames(), 0)


def _moves() -> Iterator[int]:
    """Until q, Ctrl-D, or the end of piped input."""
    while True:
        try:
            key = typer.getchar() if sys.stdin.isatty() else sys.stdin.read(1)
        except EOFError:
            return
        if key.lower() in ("q", ""):
            return
        yield from (move for move, keys in enumerate(_KEYS) if key.startswith(keys) or key.lower() in keys)
