"""``trackdown wumpus grades``."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from trackdown.cli.options import AsJson, Seed

if TYPE_CHECKING:
    from trackdown.wumpus import Grades, GradeStep


def grades(
    environment: Annotated[
        str, typer.Argument(metavar="CAVE", help="A cave file, or an environment such as ss26-2.2.5.")
    ],
    runs: Annotated[
        int, typer.Option(help="How many runs a student's agent plays. Its rating is its best 1,000 in a row.")
    ] = 5000,
    samples: Annotated[
        int | None,
        typer.Option(help="Simulated runs that measure each agent.", show_default="20,000; fewer in a large cave"),
    ] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Show which steps typical agents pass, and propose a points table that tells them apart."""
    from trackdown import wumpus
    from trackdown.cli import terminal

    chosen = wumpus.environment(environment)
    with terminal.showing_progress(chosen.name) as progress:
        found = wumpus.grades(chosen.cave, runs=runs, samples=samples, rng=seed, progress=progress)
    if as_json:
        terminal.print_json({"environment": chosen.name} | _as_json(found))
    else:
        _show(chosen.name, found)


def _as_json(found: "Grades") -> dict[str, Any]:
    def steps(table: "tuple[GradeStep, ...]") -> list[dict[str, Any]]:
        return [vars(step) | {"passing": dict(step.passing)} for step in table]

    return {
        "runs": found.runs,
        "samples": found.rungs[0].score.count,
        "rungs": [
            {"name": rung.name, "threshold": rung.threshold, "score": rung.score.mean, "interval": rung.score.interval}
            for rung in found.rungs
        ],
        "present": steps(found.present),
        "proposed": steps(found.proposed),
        "alike": found.alike,
        "toml": found.to_toml(),
    }


def _show(name: str, found: "Grades") -> None:
    from trackdown.cli.terminal import out

    margin = max(rung.score.margin for rung in found.rungs)
    measure = "capture less the cost of its waits, on average" if found.cave.waiting_cost else "capture rate"
    out.print(f"{name}: who passes which step within {found.runs:,} runs", style="bold")
    out.print(
        f"An agent's score is its {measure}, here to ±{margin:.3f}. Its rating is its best score over "
        "1,000 runs in a row. An agent that is named after a mistake waits by the best threshold for its filter. "
        "Each step of a table is headed by its rating and its points, above each agent's chance to pass it.",
        style="dim",
    )
    if found.present:
        _show_table("The present table", found, found.present)
    else:
        out.print("\nThis cave has no points table yet.")
    if found.proposed:
        _show_table("The proposed table", found, found.proposed)
    if found.alike:
        out.print(f"\nNo step can tell these apart in {found.runs:,} runs:", style="bold")
        for group in found.alike:
            out.print(f"- {', '.join(group)}", soft_wrap=True)
    if not found.proposed:
        out.print("\nNo table is proposed, since no agent can be told from a guess. The cave needs better sensors.")
        return
    out.print(f"\nPaste this at the end of the cave file{', in place of its table' * bool(found.cave.points)}:\n")
    out.print(found.to_toml(), end="", markup=False, highlight=False)


def _show_table(title: str, found: "Grades", steps: "tuple[GradeStep, ...]") -> None:
    from trackdown.cli import terminal

    terminal.out.print(f"\n{title}", style="bold")
    headers = ["Rating\nPoints", "Score", *(f"{step.rating:g}\n{step.points:g}" for step in steps)]
    rows = [
        [rung.name, f"{rung.score.mean:.3f}", *(f"{step.passing[rung.name]:.0%}" for step in steps)]
        for rung in found.rungs
    ]
    terminal.print_table(headers, rows)
    full_marks = steps[-1].passing
    if undeserved := [rung.name for rung in found.rungs if rung.is_mistaken and full_marks[rung.name] >= 0.5]:
        mistakes = ", ".join(f"{name} ({full_marks[name]:.0%})" for name in undeserved)
        terminal.out.print(f"These mistakes earn full marks: {mistakes}.")
    if (best := full_marks[found.rungs[0].name]) < 0.9:
        terminal.out.print(f"Even the optimum earns full marks with only {best:.0%}.")
