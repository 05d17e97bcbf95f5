"""``trackdown wumpus evaluate``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from trackdown.cli.cluster import executor_at
from trackdown.cli.options import AsJson, Policy, PolicyChoice, Scheduler, Seed, Threshold
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError

if TYPE_CHECKING:
    from trackdown.wumpus import Environment, Evaluation

Row = dict[str, Any]


def evaluate(
    environments: Annotated[
        list[str] | None,
        typer.Argument(metavar="ENV", help="Environments such as ss26-2.2.4, or cave files.", show_default="all seven"),
    ] = None,
    runs: Annotated[
        int | None, typer.Option(min=1, help="Runs in each environment.", show_default="20,000; 2,000 with --agent")
    ] = None,
    seed: Seed = 0,
    agent: Annotated[
        str | None,
        typer.Option(
            metavar="FILE.py:FUNCTION", help="Your own agent: it takes a percept, and returns an action's text."
        ),
    ] = None,
    worst: Annotated[
        Path, typer.Option(metavar="FOLDER", help="With --agent: where to save the percepts that it did worst on.")
    ] = Path("worst-percepts"),
    policy: PolicyChoice = Policy.optimal,
    threshold: Threshold = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Measure an agent on simulated runs, beside the best that any agent can do."""
    from trackdown import wumpus
    from trackdown.cli import terminal
    from trackdown.cli.wumpus import coaching

    has_rival = policy is not Policy.optimal or threshold is not None
    if agent and (has_rival or scheduler):
        raise InputError(
            "--agent plays your own function here, so it goes with no --policy, --threshold or --scheduler"
        )
    if agent and not environments:
        raise InputError(f"name the environment that your agent is for, from {', '.join(wumpus.ENVIRONMENTS)}")
    rows: list[Row] = []
    for chosen in [wumpus.environment(name) for name in environments or wumpus.ENVIRONMENTS]:
        with executor_at(scheduler) as executor, terminal.showing_progress(chosen.name) as progress:
            if agent:
                judged = coaching.play(chosen, agent, runs, seed, progress)
                rows.append(_row(chosen, agent, judged) | coaching.findings(chosen, judged, worst))
                continue
            rival = wumpus.policy_for(chosen.cave, policy.value, threshold=threshold) if has_rival else None
            result = wumpus.evaluate(chosen.cave, rival, runs=runs, rng=seed, executor=executor, progress=progress)
            rows.append(_row(chosen, policy.value, result) | {"threshold": getattr(rival, "threshold", None)})
    if as_json:
        terminal.print_json(rows)
    elif agent:
        coaching.show(rows)
    else:
        _show(rows)


def _row(chosen: "Environment", policy: str, result: "Evaluation") -> Row:
    return {
        "environment": chosen.name,
        "policy": policy,
        "runs": result.capture_rate.count,
        "capture_rate": result.capture_rate.mean,
        "capture_interval": result.capture_rate.interval,
        "expected_rate": result.expected_rate.mean,
        "expected_interval": result.expected_rate.interval,
        "waiting_cost": result.waiting_cost,
        "score": result.score.mean,
        "expected_score": result.expected_score.mean,
        "expected_score_interval": result.expected_score.interval,
        "upper_bound": result.upper_bound.value,
        "gap": result.upper_bound.gap if policy == Policy.optimal else None,
        "bound_is_exact": result.upper_bound.exact,
        "top_grade": chosen.top_grade,
    }


def _show(rows: list[Row]) -> None:
    from trackdown.cli import terminal

    has_costs = any(row["waiting_cost"] for row in rows)
    heading, measure = ("Score (95%)", "mean score") if has_costs else ("Expected (95%)", "rate")
    expected = "Score: its captures less the cost of its waits," if has_costs else "Expected: its rate"
    headers = ["Environment", "Captured (95%)", heading, "Upper bound", "Gap", "Top grade"]
    terminal.print_table(headers, map(_cells, rows))
    terminal.out.print(
        f"\n{counted(rows[0]['runs'], 'run')} each, policy {rows[0]['policy']}. {expected} in the long run.\n"
        "Captured: the share of these runs that it won. After ± is a 95% margin.\n"
        f"Upper bound: no agent's true {measure} is higher (99% confidence, or exact).\n"
        "Gap: the most that any agent gains over the policy (99% confidence).\n"
        f"Top grade: the {measure} over 1,000 runs that earns all the points.",
        style="dim",
    )


def _cells(row: Row) -> list[str]:
    return [
        row["environment"],
        f"{row['capture_rate']:.3f} ±{max(abs(end - row['capture_rate']) for end in row['capture_interval']):.3f}",
        f"{row['expected_score']:.4f} ±{row['expected_score_interval'][1] - row['expected_score']:.4f}",
        f"{'exact ' if row['bound_is_exact'] else ''}{row['upper_bound']:.4f}",
        "-" if row["gap"] is None else f"{row['gap']:.4f}",
        "-" if row["top_grade"] is None else f"{row['top_grade']:.3f}".removesuffix("0"),
    ]
