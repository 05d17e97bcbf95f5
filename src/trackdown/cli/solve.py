"""``trackdown solve``."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from math import isfinite, nan
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from trackdown.cli import flags
from trackdown.cli.options import AsJson
from trackdown.core.errors import ConvergenceWarning, InputError

if TYPE_CHECKING:
    from trackdown.mdp import MDP, FiniteSolution, Solution
    from trackdown.pomdp import Policy, PolicyTree, SmallController

_log = logging.getLogger(__name__)


class _Loss(NamedTuple):
    """An amount, or a share of the policy's value."""

    amount: float
    is_share: bool

    @classmethod
    def read(cls, text: str) -> "_Loss":
        try:
            amount = float(text.strip().removesuffix("%"))
        except ValueError:
            amount = nan
        if not (isfinite(amount) and amount >= 0):
            raise InputError(f"--controller takes the loss to allow, such as 0.5 or 2%, not {text!r}")
        return cls(amount / 100, True) if "%" in text else cls(amount, False)

    def of(self, value: float) -> float:
        return self.amount * abs(value) if self.is_share else self.amount


def solve(
    model: Annotated[Path, typer.Argument(help="A .pomdp, .pomdpx or .mdp file.")],
    gap: Annotated[float, typer.Option(min=0, help="Stop when the bounds are this close.")] = 1e-3,
    seconds: Annotated[float, typer.Option(help="Or after searching for this long.")] = 60,
    megabytes: Annotated[float, typer.Option(help="Or when the search holds this much.")] = 2000,
    horizon: Annotated[int | None, typer.Option(min=1, help="The number of steps.", show_default="endless")] = None,
    discount: Annotated[float | None, typer.Option(min=0, max=1, help="In place of the file's.")] = None,
    action_values: Annotated[
        bool, typer.Option("--action-values", help="Show what each first action is worth.")
    ] = False,
    tree: Annotated[
        int | None, typer.Option(min=1, max=100, metavar="STEPS", help="Show the first steps as a tree.")
    ] = None,
    sample_run: Annotated[int | None, typer.Option(min=1, metavar="STEPS", help="Show one run, step by step.")] = None,
    controller: Annotated[
        str | None,
        typer.Option(
            metavar="LOSS", help="Show the smallest controller found that loses at most this, such as 0.5 or 2%."
        ),
    ] = None,
    controller_seconds: Annotated[float, typer.Option(help="How long to search for that controller.")] = 10,
    draw: Annotated[
        Path | None, typer.Option(metavar="FILE.dot", help="Write the tree or the controller for Graphviz.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="Write the whole policy: our .npz, .alpha, SARSOP's .xml or .policy, or .dot."
        ),
    ] = None,
    simulate: Annotated[
        int | None, typer.Option(min=1, metavar="RUNS", help="Measure the policy on many runs.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives other runs.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Solve a POMDP or an MDP, with true bounds. Ctrl-C keeps the best so far.

    It prints the first action, and what the best policy is worth. For an MDP it prints each state's action too. The
    options from --action-values to --seed are for POMDPs.
    """
    from trackdown import pomdp
    from trackdown.cli import terminal
    from trackdown.cli.solve_report import Report
    from trackdown.core.reading import checks
    from trackdown.core.storage.files import blaming, check_outputs

    loss = None if controller is None else _Loss.read(controller)
    checks.positive(controller_seconds, "--controller-seconds")
    check_outputs([output, draw], [model])
    if output and output.suffix.lower() not in (".npz", ".alpha", ".xml", ".policy", ".dot"):
        raise InputError(f"{output}: the name for --output must end in .npz, .alpha, .xml, .policy or .dot")
    if output and output.suffix.lower() != ".npz":
        pomdp.Policy.check_export(output, horizon)
    if draw:
        _check_drawing(draw, tree, loss)
    with blaming(model), _logging_warnings(), terminal.showing_progress() as progress:
        progress("Reading", 0, 1)
        loaded = pomdp.read(model, discount=discount, megabytes=megabytes)
        if isinstance(loaded, pomdp.POMDP):
            if loss:
                pomdp.Policy.check_small_controller(loaded, horizon)
            try:
                solution = pomdp.solve(
                    loaded, gap=gap, seconds=seconds, megabytes=megabytes, horizon=horizon, progress=progress
                )
            except pomdp.Interrupted as interrupt:
                solution = interrupt.solution
    report = Report()
    if not isinstance(loaded, pomdp.POMDP):
        asked = {"--action-values": action_values, "--tree": tree, "--sample-run": sample_run, "--controller": loss}
        for option, given in (asked | {"--output": output, "--simulate": simulate}).items():
            if given:
                raise InputError(f"{model}: is an MDP, whose whole policy is printed; {option} is for POMDPs")
        with blaming(model), _logging_warnings():
            report.add_mdp(loaded, _solve_mdp(loaded, gap, horizon), gap, horizon)
        report.print(as_json)
        return

    report.add_bounds(loaded, solution, horizon)
    if not (output or simulate or action_values or sample_run or tree or loss):
        # To put the policy together can take much memory, on top of --megabytes.
        report.add_first_action(loaded, solution.first_actions)
        report.print(as_json)
        return
    # Whatever goes wrong from here on, all that is known by then is printed.
    try:
        policy, openings = solution.policy, loaded.openings
        # A call looks one step ahead, as all that is shown below does, and so may improve on `first_actions`.
        report.add_first_action(loaded, [policy(openings.belief(seen)) for seen in openings.names])
        if output:
            _write(policy, output)
        if simulate:
            with terminal.showing_progress() as progress:
                report.add_simulation(pomdp.simulate(policy, simulate, rng=seed, progress=progress))
        if action_values:
            report.add_action_values(policy)
        if sample_run:
            report.add_sample_run(policy.sample_run(sample_run, rng=seed))
        if tree:
            report.add_tree(first_steps := policy.tree(tree))
            _draw(first_steps, draw)
        if loss:
            allowed = loss.of(solution.upper if loaded.mdp.costs else solution.lower)
            # From here on, messages name the arguments of `small_controller`.
            flags.running["seconds"] = flags.running["controller_seconds"]
            flags.running["max_nodes"] = flags.Flag("`max_nodes` in Python", None, is_given=False)
            with _logging_warnings(), terminal.showing_progress() as progress:
                small = policy.small_controller(allowed, seconds=controller_seconds, rng=seed, progress=progress)
            report.add_controller(small, solution, allowed)
            _draw(small, draw)
    finally:
        report.print(as_json)


@contextmanager
def _logging_warnings() -> Iterator[None]:
    """A solver's warnings reach the user as plain messages, without our file and line."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        yield
    for each in caught:
        _log.warning("%s", each.message)


def _check_drawing(path: Path, tree: int | None, loss: _Loss | None) -> None:
    if (tree is None) == (loss is None):
        raise InputError("--draw writes one picture, so it takes either --tree or --controller")
    if path.suffix.lower() not in (".dot", ".gv"):
        raise InputError(f"{path}: the name must end in .dot or .gv; `dot -Tpng -O FILE.dot` then makes the picture")


def _draw(picture: "PolicyTree | SmallController", path: Path | None) -> None:
    from trackdown.core.storage.files import replacing

    if path:
        with replacing(path) as file:
            file.write(picture.to_dot().encode())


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


def _solve_mdp(model: "MDP", gap: float, horizon: int | None) -> "Solution | FiniteSolution":
    from trackdown import mdp

    if horizon:
        return mdp.solve_finite(model, horizon)
    return mdp.solve(model, tolerance=None if gap >= 2e-6 else gap / 2 or 1e-9)
