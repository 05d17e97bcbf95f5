"""``trackdown wumpus evaluate``."""

from typing import Annotated, Any

import typer

from trackdown.cli.cluster import executor_at
from trackdown.cli.options import AsJson, Policy, PolicyChoice, Scheduler, Seed, Threshold


def evaluate(
    environments: Annotated[
        list[str] | None,
        typer.Argument(metavar="ENV", help="Environments such as ss26-2.2.4, or cave files.", show_default="all seven"),
    ] = None,
    runs: Annotated[int, typer.Option(min=1, help="Runs in each environment.")] = 200_000,
    seed: Seed = 0,
    policy: PolicyChoice = Policy.optimal,
    threshold: Threshold = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Measure the agent on simulated runs, beside the best that any agent can do."""
    from trackdown import wumpus
    from trackdown.cli import terminal

    rows: list[dict[str, Any]] = []
    for chosen in [wumpus.environment(name) for name in environments or wumpus.ENVIRONMENTS]:
        with executor_at(scheduler) as executor, terminal.showing_progress(chosen.name) as progress:
            rival = None
            if policy is not Policy.optimal or threshold is not None:
                rival = wumpus.policy_for(chosen.cave, policy.value, threshold=threshold)
            result = wumpus.evaluate(chosen.cave, rival, runs=runs, rng=seed, executor=executor, progress=progress)
        rows.append(
            {
                "environment": chosen.name,
                "policy": policy.value,
                "threshold": getattr(rival, "threshold", None),
                "runs": runs,
                "capture_rate": result.capture_rate.mean,
                "capture_interval": result.capture_rate.interval,
                "expected_rate": result.expected_rate.mean,
                "expected_interval": result.expected_rate.interval,
                "upper_bound": result.upper_bound.value,
                "bound_is_exact": result.upper_bound.exact,
                "top_grade": chosen.top_grade,
            }
        )
    if as_json:
        terminal.print_json(rows)
        return
    terminal.print_table(
        ["Environment", "Captured (95%)", "Expected (95%)", "Upper bound", "Top grade"], map(_cells, rows)
    )
    terminal.out.print(
        f"\n{runs:,} runs each, policy {policy.value}. Expected: the portals' mean exact chance.\n"
        "Upper bound: no agent's true rate is higher (99% confidence, or exact).",
        style="dim",
    )


def _cells(row: dict[str, Any]) -> list[str]:
    return [
        row["environment"],
        "{:.3f} ({:.3f}-{:.3f})".format(row["capture_rate"], *row["capture_interval"]),
        f"{row['expected_rate']:.4f} ±{row['expected_interval'][1] - row['expected_rate']:.4f}",
        f"{'exact ' if row['bound_is_exact'] else ''}{row['upper_bound']:.4f}",
        f"{row['top_grade']:.2f}" if row["top_grade"] else "-",
    ]
