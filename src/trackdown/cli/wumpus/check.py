"""``trackdown wumpus check``."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from trackdown.cli.options import AsJson, Seed
from trackdown.core.display.words import counted

if TYPE_CHECKING:
    from trackdown.wumpus import Check


def check(
    environment: Annotated[
        str, typer.Argument(metavar="ENV", help="An environment such as ss26-2.2.4, or a cave file.")
    ],
    forecast: Annotated[
        str,
        typer.Option(
            metavar="FILE.py:FUNCTION",
            help="Takes a percept, and returns the probabilities of the Wumpus's next square, with a row for each y.",
        ),
    ],
    runs: Annotated[int, typer.Option(min=1, max=1000, help="Runs to take percepts from, five from each.")] = 40,
    tolerance: Annotated[float, typer.Option(help="The difference in a probability that counts as rounding.")] = 1e-6,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Compare your forecast of the next square with the exact one, and name the likely mistake."""
    from trackdown import wumpus
    from trackdown.cli import terminal
    from trackdown.cli.wumpus.files import running_users_code

    chosen = wumpus.environment(environment)
    with running_users_code(), terminal.showing_progress(chosen.name) as progress:
        function = wumpus.load_function(forecast)
        result = wumpus.check(chosen, function, runs=runs, tolerance=tolerance, rng=seed, progress=progress)
    if not as_json:
        _show(result)
        return
    shortest = result.shortest
    terminal.print_json(
        {
            "environment": chosen.name,
            "percepts": result.percepts,
            "largest_error": result.largest_error,
            "largest_error_in_play": result.largest_error_in_play,
            "likely_mistake": result.likely_mistake,
            "advice": result.advice,
            "other_start": result.other_start,
            "percept": shortest and shortest.percept.to_json(),
            "forecast": shortest and shortest.forecast.tolist(),
            "exact": shortest and shortest.exact.tolist(),
        }
    )


def _show(result: "Check") -> None:
    from trackdown.cli.heatmap import side_by_side, table_of
    from trackdown.cli.terminal import out

    if result.shortest is None:
        out.print(f"Your forecast is exact on all {result.percepts} percepts, to {result.largest_error:.1g}.")
        if result.other_start:
            out.print("It assumes another start than trackdown does, which the course leaves open.")
        return
    out.print(
        f"Your forecast is off by up to {result.largest_error:.3g} on one square, and by up to "
        f"{result.largest_error_in_play:.3g} on percepts as long as a server's.\n"
    )
    percept, forecast, exact = result.shortest.percept, result.shortest.forecast, result.shortest.exact
    out.print(f"The shortest percept on which they differ has {counted(len(percept.readings), 'reading')}:")
    out.print(json.dumps(percept.to_json()) + "\n", soft_wrap=True)
    panels = {"Yours, in percent": table_of(forecast), "Exact": table_of(exact)}
    out.print(side_by_side(panels, out.width), crop=False)
    if forecast.shape == exact.shape:
        y, x = divmod(int(abs(forecast - exact).argmax()), exact.shape[1])
        out.print(f"They differ most on {x},{y}: yours {forecast[y, x]:.6g}, exact {exact[y, x]:.6g}.")
    out.print()
    for name, advice in result.advice.items():
        out.print(f"{'Likely mistake' if name == result.likely_mistake else 'And'}: {name}.", style="bold")
        out.print(advice)
    if not result.mistakes:
        out.print("None of the usual mistakes fits. Work this percept through by hand, beside your code.")
