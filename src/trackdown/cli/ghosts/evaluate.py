"""``trackdown ghosts evaluate``."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from trackdown.cli.cluster import executor_at
from trackdown.cli.ghosts.options import (
    FilterChoice,
    Ghosts,
    Hunter,
    Kind,
    KindChoice,
    MaxRounds,
    MazeName,
    Particles,
    rules_for,
)
from trackdown.cli.options import AsJson, Scheduler, Seed

if TYPE_CHECKING:
    from trackdown.ghosts import Evaluation


def evaluate(
    maze: MazeName = "manor",
    hunter: Annotated[
        list[Hunter] | None, typer.Option(help="Give it twice to compare.", show_default="planner, beside greedy")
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
    from trackdown.cli import terminal
    from trackdown.ghosts import default_filter, evaluate

    rules = rules_for(maze, kind, ghosts, max_rounds, seed)
    tracking = tracker.value if tracker else default_filter(rules)
    results = {}
    for name in dict.fromkeys(hunter or Hunter):
        with executor_at(scheduler) as executor, terminal.showing_progress(name.value) as progress:
            progress("Hunting", 0, games)
            results[name.value] = evaluate(
                rules,
                name.value,
                filter=tracking,
                particles=particles,
                games=games,
                rng=seed,
                executor=executor,
                progress=progress,
            )
    (first_name, first), *others = results.items()
    if as_json:
        compared = [_fields(*other) | {"extra_turns": first.rounds_saved(other[1]).mean} for other in others]
        setup = {"filter": tracking, "max_rounds": rules.max_rounds, "compared_with": compared}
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
        for name, each in results.items()
    ]
    terminal.print_table(["Hunter", "Rounds (95%)", "Score (95%)", "Hit the cap", "Filter restarts"], rows)
    lines = [
        f"{first_name} saves {terminal.plus_minus(first.rounds_saved(each))} rounds over {name}."
        for name, each in others
    ]
    setting = f"{rules.n_ghosts} {kind.value} ghosts, {tracking} filter, capped at {rules.max_rounds:,} rounds"
    lines.append(f"{games:,} game{'s' * (games != 1)}, {setting}.")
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
