"""``trackdown search``."""

import math
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from trackdown.cli.options import AsJson, point
from trackdown.core.errors import InputError

if TYPE_CHECKING:
    from trackdown.search import Agent, Map


class Kind(StrEnum):
    astar = "astar"
    lrta = "lrta"
    lss = "lss"
    tba = "tba"
    dstar = "dstar"


class Heuristic(StrEnum):
    zero = "zero"
    manhattan = "manhattan"
    euclidean = "euclidean"
    octile = "octile"


def search(
    map_file: Annotated[
        Path,
        typer.Argument(metavar="MAP", help="A Moving AI map, rows of . and #, costs (.csv, .tsv, .npy) or a picture."),
    ],
    scenarios: Annotated[Path | None, typer.Argument(metavar="SCEN", help="A scenario file.")] = None,
    start: Annotated[str | None, typer.Option(metavar="X,Y", help="For one query, in place of SCEN.")] = None,
    goal: Annotated[str | None, typer.Option(metavar="X,Y")] = None,
    agent: Annotated[Kind, typer.Option(help="A*, LRTA*, LSS-LRTA*, time-bounded A* or D* Lite.")] = Kind.astar,
    budget: Annotated[
        int | None, typer.Option(min=1, help="Expansions a move, for lss and tba.", show_default="100")
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Take this many problems, spread evenly.")] = None,
    weight: Annotated[float | None, typer.Option(min=1, help="Of costs, for lrta and lss.", show_default="1")] = None,
    avoid_depressions: Annotated[bool | None, typer.Option(help="For lss.", show_default="avoid")] = None,
    sight: Annotated[
        int | None, typer.Option(min=1, help="For lss and dstar: discover the map, seeing this far.")
    ] = None,
    heuristic: Annotated[Heuristic | None, typer.Option(show_default="octile; manhattan for 4 neighbours")] = None,
    neighbours: Annotated[int, typer.Option(help="4 or 8.")] = 8,
    colour: Annotated[
        list[str] | None,
        typer.Option(metavar="COLOUR=COST", help="For each colour of a picture: white=1, '#0000ff=5', black=inf."),
    ] = None,
    levels: Annotated[bool, typer.Option("--levels", help="A picture's levels of grey are its costs.")] = False,
    draw: Annotated[Path | None, typer.Option(help="Save a picture of the path and of what was learned.")] = None,
    trials: Annotated[
        Path | None, typer.Option(help="Repeat until it learns no more, and save a plot of the costs.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find paths in real time: one query, or a scenario file."""
    from trackdown.cli import terminal
    from trackdown.core.storage.files import check_outputs
    from trackdown.grid import read_scenarios
    from trackdown.search import agent_for, run_scenarios

    if (start or goal or draw or trials) if scenarios else not (start and goal):
        raise InputError("give either a scenario file, or --start and --goal; only the latter can be drawn")
    if limit and not scenarios:
        raise InputError("--limit takes problems from a scenario file; give one, or leave it out")
    check_outputs([draw, trials], [map_file])
    if colour and levels:
        raise InputError("give either --colour or --levels")
    if trials and agent not in (Kind.lrta, Kind.lss) and not sight:
        raise InputError(f"--trials shows an agent learning, and here {agent.value} learns nothing; choose lrta or lss")
    build = agent_for(
        agent.value, budget=budget, weight=weight, avoid_depressions=avoid_depressions, sight=sight, heuristic=heuristic
    )
    space = _load(map_file, neighbours, colour, levels=levels)
    if scenarios is None:
        fields = _one_query(space, build, point(start, "--start"), point(goal, "--goal"), draw, trials)
    else:
        with terminal.showing_progress() as progress:
            report = run_scenarios(space, read_scenarios(scenarios, space.grid), build, limit=limit, progress=progress)
        fields = {
            "problems": report.problems,
            "solved": report.solved,
            "mean_suboptimality": report.suboptimality.mean,
            "worst_suboptimality": report.worst_suboptimality,
            "mean_moves": report.moves.mean,
            "mean_expansions": report.expansions.mean,
            "most_expansions_in_a_move": report.most_expansions,
            "slowest_move_ms": 1000 * report.slowest_move,
        }
    if as_json:
        terminal.print_json(fields)
    elif scenarios:
        terminal.print_fields(fields)
    elif fields["solved"]:
        path = fields.pop("path")
        terminal.print_fields(fields)
        # Past Rich, which would take minutes over a learning agent's long walk.
        typer.echo(f"{'Path':<{max(map(len, fields))}}  {' '.join(f'{x},{y}' for x, y in path)}")
    else:
        terminal.out.print("No path")


def _load(path: Path, neighbours: int, pairs: list[str] | None, *, levels: bool) -> "Map":
    from trackdown.core.reading.pictures import is_picture
    from trackdown.search import Map

    if (pairs or levels) and not is_picture(path):
        raise InputError(f"{'--levels' if levels else '--colour'} is for a picture, which {path} is not")
    colours: dict[str, float] = {}
    for pair in pairs or ():
        name, _, text = pair.partition("=")
        try:
            cost = float(text)
        except ValueError:
            raise InputError(f"--colour takes COLOUR=COST, such as white=1.5 or black=inf, not {pair!r}") from None
        if name in colours:
            raise InputError(f"--colour names {name} twice")
        colours[name] = cost
    try:
        return Map.load(path, neighbours=neighbours, colours="levels" if levels else colours or None)
    except InputError as error:
        if is_picture(path) and path.is_file() and not (colours or levels):
            raise InputError(f"{error}. A picture needs --colour COLOUR=COST for each colour, or --levels") from None
        raise


def _one_query(
    space: "Map", build: Callable[..., "Agent"], start: Any, goal: Any, draw: Path | None, trials: Path | None
) -> dict[str, Any]:
    from trackdown.cli import terminal
    from trackdown.search import astar, suboptimality, time_move

    agent, best = build(space, start, goal), astar(space, start, goal)
    before, trip = agent.heuristic if draw else 0, agent.run()
    fields: dict[str, Any] = {"problems": 1, "solved": int(trip.found), "cost": trip.cost, "optimal_cost": best.cost}
    fields["mean_suboptimality"] = suboptimality(trip.cost, best.cost) if trip.found else math.nan
    fields |= {"moves": trip.moves, "expansions": trip.expansions, "most_expansions_in_a_move": trip.most_expansions}
    fields["slowest_move_ms"] = 1000 * time_move(lambda: build(space, start, goal), trip.busiest_move)
    if draw:
        from trackdown import plot

        learned = agent.heuristic - before
        plot.save(plot.grid_path(space.grid, trip.path, goal=goal, learned=learned, costs=space.costs), draw)
    if trials and trip.found:
        from trackdown import plot

        costs: list[float] = []
        with terminal.showing_progress() as progress:
            for each in build(space, start, goal).trials():
                costs.append(each.cost)
                progress(f"Learning: trial {len(costs):,}", int(1000 * best.cost / (each.cost or 1)), 1000)
        fields |= {"trials": len(costs), "last_cost": costs[-1]}
        plot.save(plot.trial_costs(costs, optimal=best.cost), trials)
    return fields | {"path": trip.path}
