"""``trackdown solve``."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from trackdown.cli.options import AsJson
from trackdown.core.errors import ConvergenceWarning, InputError

if TYPE_CHECKING:
    from trackdown.mdp import MDP
    from trackdown.pomdp import Policy

_SHOWN = 100
_log = logging.getLogger(__name__)


def solve(
    model: Annotated[Path, typer.Argument(help="A .pomdp or .mdp file.")],
    gap: Annotated[float, typer.Option(min=0, help="Stop when the bounds are this close.")] = 1e-3,
    seconds: Annotated[float, typer.Option(help="Or after searching for this long.")] = 60,
    megabytes: Annotated[float, typer.Option(help="Or when the search holds this much.")] = 2000,
    horizon: Annotated[int | None, typer.Option(min=1, help="The number of steps.", show_default="endless")] = None,
    discount: Annotated[float | None, typer.Option(min=0, max=1, help="In place of the file's.")] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="Write a POMDP's policy: our .npz, .alpha, SARSOP's .xml or .policy, or .dot."
        ),
    ] = None,
    simulate: Annotated[int | None, typer.Option(min=1, metavar="RUNS", help="Measure a POMDP's policy.")] = None,
    as_json: AsJson = False,
) -> None:
    """Solve a POMDP or an MDP, with true bounds. Ctrl-C keeps the best so far."""
    from trackdown import pomdp
    from trackdown.cli import terminal
    from trackdown.core.storage.files import blaming, check_outputs

    check_outputs([output], [model])
    if output and output.suffix.lower() != ".npz":
        pomdp.Policy.check_export(output, horizon)
    with blaming(model), _logging_warnings(), terminal.showing_progress() as progress:
        progress("Reading", 0, 1)
        loaded = pomdp.read(model, discount=discount)
        if isinstance(loaded, pomdp.POMDP):
            try:
                solution = pomdp.solve(
                    loaded, gap=gap, seconds=seconds, megabytes=megabytes, horizon=horizon, progress=progress
                )
            except pomdp.Interrupted as interrupt:
                solution = interrupt.solution
    if not isinstance(loaded, pomdp.POMDP):
        if output or simulate:
            raise InputError(f"{model}: is an MDP, whose policy is printed; --output and --simulate are for POMDPs")
        with blaming(model), _logging_warnings():
            _solve_mdp(loaded, gap, horizon, as_json)
        return
    fields: dict[str, Any] = {
        name: getattr(solution, name) for name in ("lower", "upper", "converged", "stopped_by", "seconds")
    }
    fields["values"] = "cost" if loaded.mdp.costs else "reward"
    # Whatever goes wrong from here on, the bounds are printed.
    try:
        if output:
            _write(solution.policy, output)
        if simulate:
            with terminal.showing_progress() as progress:
                earned = pomdp.simulate(solution.policy, simulate, rng=0, progress=progress)
            fields |= {"simulated": earned.mean, "simulated_margin": earned.margin}
    finally:
        (terminal.print_json if as_json else terminal.print_fields)(fields)


@contextmanager
def _logging_warnings() -> Iterator[None]:
    """A solver's warnings reach the user as plain messages, without our file and line."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        yield
    for each in caught:
        _log.warning("%s", each.message)


def _write(policy: "Policy", output: Path) -> None:
    """A policy that cannot be exported is saved in our own format, under a name that is free."""
    if output.suffix.lower() == ".npz":
        policy.save(output)
        return
    try:
        policy.export(output)
    except InputError as error:
        names = (output.with_name(f"{output.stem}{f'-{n}' if n > 1 else ''}.npz") for n in count(1))
        kept = next(name for name in names if not name.exists())
        policy.save(kept)
        raise InputError(f"{error}. The policy is kept in {kept}") from None


def _solve_mdp(model: "MDP", gap: float, horizon: int | None, as_json: bool) -> None:
    from trackdown import mdp
    from trackdown.cli import terminal

    solution = mdp.solve_finite(model, horizon) if horizon else mdp.solve(model, tolerance=min(gap / 2, 1e-6) or 1e-9)
    value = float(model.start @ solution.values)
    bound = solution.error_bound
    fields = {"lower": value - bound, "upper": value + bound, "converged": 2 * bound <= gap}
    if as_json:
        policy = [solution(state) for state in model.states]
        terminal.print_json(
            fields | {"states": list(model.states), "values": solution.values.tolist(), "policy": policy}
        )
        return
    shown = zip(model.states, solution.values[:_SHOWN], strict=False)
    rows = [[str(state), f"{value:.6g}", str(solution(state))] for state, value in shown]
    terminal.print_table(["State", "Cost" if model.costs else "Value", "Action"], rows)
    terminal.out.print(
        f"... and {model.n_states - _SHOWN:,} more; --json prints all\n" if model.n_states > _SHOWN else ""
    )
    terminal.print_fields(
        {f"{name} at the start": fields[name] for name in ("lower", "upper")} | {"converged": fields["converged"]}
    )
