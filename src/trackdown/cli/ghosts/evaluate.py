"""``trackdown ghosts evaluate``."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from trackdown.cli.cluster import executor_at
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
from trackdown.cli.options import AsJson, Scheduler, Seed
from trackdown.core.display.words import counted

if TYPE_CHECKING:
    from trackdown.ghosts import Evaluation

_SEEING = "planner, seeing them"


def evaluate(
    maze: MazeName = "manor",
    hunter: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help=f"Who hunts: {HUNTERS}. Give it twice to compare.",
            show_default="planner, beside greedy",
        ),
    ] = None,
    tracker: FilterChoice = None,
    games: Annotated[int, typer.Option(min=1, help="Games for each hunter.")] = 200,
    seed: Seed = 0,
    kind: KindChoice = Kind.random,
    ghosts: Ghosts = None,
    particles: Particles = None,
    max_rounds: MaxRounds = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Measure hunters, on the same seeds."""
    from trackdown.cli import terminal, users_code
    from trackdown.ghosts import default_filter, evaluate

    rules = rules_for(maze, kind, ghosts, max_rounds, seed)
    tracking = tracker or default_filter(rules)

    def measure(label: str, name: str, **options: Any) -> "Evaluation":
        with users_code.running(), executor_at(scheduler) as executor, terminal.showing_progress(label) as progress:
            progress("Hunting", 0, games)
            return evaluate(rules, name, games=games, rng=seed, executor=executor, progress=progress, **options)

    names = dict.fromkeys(hunter or ("planner", "greedy"))
    results = {name: measure(name, name, filter=tracking, particles=particles) for name in names}
    seeing = measure(_SEEING, "planner", sees=True)
    (first_name, first), *others = results.items()
    if as_json:
        compared = [_fields(name, each) | {"extra_turns": first.rounds_saved(each).mean} for name, each in others]
        setup = {"filter": tracking, "max_rounds": rules.max_rounds, "compared_with": compared}
        setup["seeing"] = _fields("planner", seeing)
        terminal.print_json(_fields(first_name, first) | setup)
        return
    rows = [
        [
            name,
            terminal.plus_minus(each.rounds),
            terminal.plus_minus(each.score),
            str(each.capped),
            str(each.recoveries),
        ]
        for name, each in (*results.items(), (_SEEING, seeing))
    ]
    terminal.print_table(["Hunter", "Rounds (95%)", "Score (95%)", "Hit the cap", "Filter restarts"], rows)
    lines = [
        f"{first_name} saves {terminal.plus_minus(first.rounds_saved(each))} rounds over {name}."
        for name, each in others
    ]
    lines.append(
        "The last row is told where the ghosts are. It is no bound: the best such hunter may need fewer rounds."
    )
    prey, cap = counted(rules.n_ghosts, f"{kind.value} ghost"), counted(rules.max_rounds, "round")
    lines.append(f"{counted(games, 'game')}, {prey}, {tracking} filter, capped at {cap}.")
    terminal.out.print("\n" + "\n".join(lines), soft_wrap=True)


def _fields(name: str, result: "Evaluation") -> dict[str, Any]:
    return {
        "hunter": name,
        "games": result.rounds.count,
        "mean_score": result.score.mean,
        "score_interval": result.score.interval,
        "mean_turns": result.rounds.mean,
        "turns_interval": result.rounds.interval,
        "capped_games": result.capped,
        "recoveries": result.recoveries,
    }
