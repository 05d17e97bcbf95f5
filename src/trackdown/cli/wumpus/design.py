"""``trackdown wumpus design``."""

from typing import Annotated

import typer

from trackdown.cli.cluster import executor_at
from trackdown.cli.options import AsJson, Scheduler, Seed


def design(
    environment: Annotated[str, typer.Argument(metavar="ENV", help="An environment or a cave file.")] = "ss26-2.2.4",
    runs: Annotated[int, typer.Option(min=1, help="Fresh runs that confirm the winner.")] = 200_000,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Search for the microphones' best squares."""
    from trackdown import wumpus
    from trackdown.cli import terminal

    cave = wumpus.environment(environment).cave
    with executor_at(scheduler) as executor, terminal.showing_progress() as progress:
        found = wumpus.design(cave, runs=runs, rng=seed, executor=executor, progress=progress)
    layouts = {"before": (cave.microphones, found.before), "after": (found.cave.microphones, found.after)}
    if as_json:
        terminal.print_json(
            {
                name: {
                    "microphones": squares,
                    "expected_rate": result.expected_rate.mean,
                    "expected_interval": result.expected_rate.interval,
                    "expected_score": result.expected_score.mean,
                    "expected_score_interval": result.expected_score.interval,
                }
                for name, (squares, result) in layouts.items()
            }
        )
        return
    rows = [
        [name, str([list(square) for square in squares]), terminal.plus_minus(result.expected_score, 4)]
        for name, (squares, result) in layouts.items()
    ]
    measure = "Expected score (95%)" if cave.waiting_cost else "Expected (95%)"
    terminal.print_table(["Layout", "Microphones, as in a cave file", measure], rows)
    meaning = "Expected score: the best agent's score" if cave.waiting_cost else "Expected: the best agent's rate"
    terminal.out.print(f"\n{meaning} in the long run, with its 95% margin.", style="dim")
