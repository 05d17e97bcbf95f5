"""What ``trackdown wumpus evaluate --agent`` adds."""

import shlex
from pathlib import Path
from typing import Any, cast

from trackdown import wumpus
from trackdown.cli import terminal
from trackdown.cli.wumpus.files import running_users_code
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.running.progress import Progress
from trackdown.wumpus import RATED_RUNS, AgentEvaluation, Environment


def play(chosen: Environment, reference: str, runs: int | None, seed: int, progress: Progress) -> AgentEvaluation:
    """Load the user's function, and evaluate it."""
    with running_users_code():
        agent = wumpus.load_function(reference)
        return cast("AgentEvaluation", wumpus.evaluate(chosen, agent=agent, runs=runs, rng=seed, progress=progress))


def findings(chosen: Environment, result: AgentEvaluation, folder: Path) -> dict[str, Any]:
    """Save the worst percepts. Returns the fields that only an agent's row has."""
    name = chosen.name if chosen.name in wumpus.ENVIRONMENTS else Path(chosen.name).stem
    try:
        paths = wumpus.save_blunders(result.blunders, folder, name)
    except InputError as error:
        terminal.err.print(f"The worst percepts are not saved; give another folder as --worst. {error}", style="yellow")
        paths = []
    return {
        "best_capture_rate": result.best_capture_rate.mean,
        "best_score": result.best_score.mean,
        "square_loss": result.square_loss.mean,
        "moment_loss": result.moment_loss.mean,
        "loss_margins": [result.square_loss.margin, result.moment_loss.margin],
        "points": result.points,
        "next_step": result.next_step and vars(result.next_step),
        "steps": list(map(vars, result.steps)),
        "worst_percepts": [
            {"file": str(path), "action": each.action, "best_action": each.best_action, "loss": each.loss}
            for path, each in zip(paths, result.blunders, strict=False)
        ],
    }


def show(rows: list[dict[str, Any]]) -> None:
    """Print a short report for each environment."""
    for index, row in enumerate(rows):
        if index:
            terminal.out.print()
        terminal.out.print(f"{row['environment']}, {counted(row['runs'], 'run')} of {row['policy']}", style="bold")
        expected, margin = row["expected_score"], row["expected_score_interval"][1] - row["expected_score"]
        measure = "score" if row["waiting_cost"] else "rate"
        scored = "{score:.3f}, where the best agent got {best_score:.3f}; a wait costs {waiting_cost:g}".format(**row)
        square_margin, moment_margin = row["loss_margins"]
        lines = {
            "Captured": "{capture_rate:.3f}, where the best agent got {best_capture_rate:.3f}".format(**row),
            **({"Scored": scored} if row["waiting_cost"] else {}),
            f"Expected {measure}": f"{expected:.3f} ±{margin:.3f}, where the optimum is {row['upper_bound']:.3f}",
            "Lost by the square": f"{row['square_loss']:.3f} ±{square_margin:.3f}, by not taking the likeliest",
            "Lost by the moment": f"{row['moment_loss']:.3f} ±{moment_margin:.3f}, by opening too early or late",
        }
        terminal.print_fields(lines | _points(row, measure))
        if row["worst_percepts"]:
            terminal.out.print("\nThe costliest decisions:")
            for each in row["worst_percepts"]:
                words = "  {file}: {action}, where {best_action} was worth {loss:.2f} more".format(**each)
                terminal.out.print(words, soft_wrap=True)
            first = shlex.quote(row["worst_percepts"][0]["file"])
            terminal.out.print(f"Replay one with: trackdown wumpus watch {first}", soft_wrap=True)


def _points(row: dict[str, Any], measure: str) -> dict[str, str]:
    if row["points"] is None:
        return {}
    lines = {"Points": f"{row['points']} of {row['steps'][-1]['points']}, at the expected {measure}"}
    reached = [step for step in row["steps"] if step["points"] == row["points"]]
    for label, step in ("This step", reached[0] if reached else None), ("Next step", row["next_step"]):
        if step:
            lines[label] = (
                f"{step['points']} points from a rating of {step['rating']:g}, "
                f"which {RATED_RUNS:,} runs reach with {step['probability']:.1%}"
            )
    return lines
