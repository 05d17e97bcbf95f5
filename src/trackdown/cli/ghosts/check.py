"""``trackdown ghosts check``."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from trackdown.cli.ghosts.options import Ghosts, Kind, KindChoice, MazeName, rules_for
from trackdown.cli.options import AsJson, Seed

if TYPE_CHECKING:
    from trackdown.ghosts import Departure, FilterCheck, Rules


class Reference(StrEnum):
    exact = "exact"
    hints = "hints"


_BELIEFS = {"exact": "the exact belief", "hints": "the belief that the hints lead to"}
_DIFFERENCE = "The exact belief also uses that a free ghost is not on the hunter's cell; --reference exact asks for it."


def check(
    tracker: Annotated[
        str, typer.Option("--filter", metavar="FILE.py:NAME", help="A class made from the rules, with update(view).")
    ],
    maze: MazeName = "cellar",
    reference: Annotated[
        Reference | None,
        typer.Option(help="Only exact uses that a free ghost is not on the hunter's cell.", show_default="either"),
    ] = None,
    games: Annotated[int, typer.Option(min=1, help="Games to follow, for up to 50 rounds each.")] = 10,
    tolerance: Annotated[float, typer.Option(help="The difference in a probability that counts as rounding.")] = 1e-6,
    seed: Seed = 0,
    kind: KindChoice = Kind.random,
    ghosts: Ghosts = None,
    particles: Annotated[int | None, typer.Option(min=1, help="Is passed on to your filter.")] = None,
    as_json: AsJson = False,
) -> None:
    """Find the first round at which your filter leaves the exact belief, and name the likely mistake."""
    from trackdown.cli import terminal, users_code
    from trackdown.ghosts import check_filter

    rules = rules_for(maze, kind, ghosts, None, seed)
    with users_code.running(), terminal.showing_progress() as progress:
        result = check_filter(
            rules,
            tracker,
            reference=reference.value if reference else None,
            particles=particles,
            games=games,
            tolerance=tolerance,
            rng=seed,
            progress=progress,
        )
    if as_json:
        departure = result.departure and _fields(result.departure)
        terminal.print_json({"passed": result.passed} | vars(result) | {"departure": departure})
    elif result.departure is None:
        _show_pass(result)
    else:
        _show_departure(rules, result, result.departure)
        loading = f"Maze.load({maze!r})" + ("" if ghosts is None else f".scattered({ghosts})")
        making = f"rules, {tracker.rpartition(':')[2]}" + ("" if particles is None else f", particles={particles}")
        terminal.out.print("\nTo see it again, run this below your filter:\n")
        terminal.out.print(_replay(result.departure, f"Rules({loading}, {kind.value!r})", making), soft_wrap=True)


def _fields(departure: "Departure") -> dict[str, Any]:
    views = [{"hunter": view.hunter, "readings": view.readings, "pounced": view.pounced} for view in departure.views]
    tables = {"belief": departure.belief.tolist(), "expected": departure.expected.tolist()}
    return vars(departure) | tables | {"views": views}


def _show_pass(result: "FilterCheck") -> None:
    from trackdown.cli.terminal import out

    if result.runs == 1:
        closeness = f"to {result.largest_error:.1g}"
    else:
        closeness = f"within the sampling noise of {result.runs} runs"
    out.print(f"Your filter follows {_BELIEFS[result.reference]} in all {result.compared:,} comparisons, {closeness}.")
    if result.reference == "hints":
        out.print(_DIFFERENCE)


def _show_departure(rules: "Rules", result: "FilterCheck", departure: "Departure") -> None:
    import numpy as np

    from trackdown.cli.heatmap import compact_heat_map, side_by_side
    from trackdown.cli.terminal import out

    grid, view, state = rules.maze.grid, departure.views[-1], departure.state
    reading = view.readings[departure.ghost]
    out.print(f"Your filter leaves {_BELIEFS[result.reference]} in round {departure.round}.", style="bold")
    out.print(
        f"The hunter is on cell {view.hunter} at {grid.point(view.hunter)}, and the ghost of row {departure.ghost} "
        + ("is in jail.\n" if reading is None else f"gives the reading {reading}.\n")
    )
    yours = "Yours" if result.runs == 1 else f"Yours, over {result.runs} runs"
    panels = {
        title: compact_heat_map(grid, grid.spread(np.nan_to_num(belief[:-1]).clip(0, 1)))
        for title, belief in ((f"{yours}, in percent", departure.belief), ("Expected", departure.expected))
    }
    out.print(side_by_side(panels, out.width), crop=False)
    place = "In jail" if state == rules.jail else f"On cell {state} at {grid.point(state)}"
    noise = f" Sampling explains a difference of {departure.allowed:.2g}." * (result.runs > 1)
    out.print(
        f"{place} you have {departure.belief[state]:.6g}, and {departure.expected[state]:.6g} is expected.{noise}\n"
    )
    if result.likely_mistake:
        out.print(f"Likely mistake: {result.likely_mistake}.", style="bold")
        out.print(result.advice)
    else:
        out.print("None of the usual mistakes fits. Work this round through by hand, beside your code.")
        if result.runs == 1:
            out.print("If your filter samples, do not fix its seed: its noise is measured by running it again.")


def _replay(departure: "Departure", rules: str, arguments: str) -> str:
    """A program that prints the wrong probability."""
    expected = departure.expected[departure.state]
    lines = [
        "from trackdown.ghosts import Maze, Rules, View, tracker_for",
        f"rules = {rules}",
        f"tracker = tracker_for({arguments})",
        *(
            f"beliefs = tracker.update(View({view.hunter}, {view.readings}, {view.pounced}, round={view.round}))"
            for view in departure.views
        ),
        f"print(beliefs[{departure.ghost}, {departure.state}])  # {expected:.6g} is expected",
    ]
    return "\n".join(lines)
