"""Solve a POMDP for as long as the user allows."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from trackdown.core.errors import InputError
from trackdown.core.reading import checks, inputs
from trackdown.core.running.progress import Progress, silent
from trackdown.mdp.model.structure import can_be_paid_for_ever
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.pointbased.search import Search
from trackdown.pomdp.policy import Policy

_MOST_LAYERED_VALUES = 20_000_000
Reason = Literal["gap", "time", "memory", "precision", "interrupt", "request"]


@dataclass(frozen=True, eq=False)
class Solution:
    """The start's optimal value, or cost, lies from `lower` to `upper`. `stopped_by` says what ended the search.

    `policy` earns at least `lower`, or with costs pays at most `upper`. Calling the solution calls it.
    """

    lower: float
    upper: float
    converged: bool
    stopped_by: Reason
    seconds: float
    _search: Search = field(repr=False)

    @cached_property
    def policy(self) -> Policy:
        """Put together on first use."""
        return self._search.policy()

    def __call__(self, belief: inputs.VectorLike, step: int = 0) -> Any:
        return self.policy(belief, step)

    def __repr__(self) -> str:
        state = "converged" if self.converged else f"NOT converged: {self.stopped_by}"
        return f"Solution({self.lower:.6g} to {self.upper:.6g}, {state})"


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a search. Its `solution` is the best so far."""

    def __init__(self, solution: Solution) -> None:
        super().__init__(solution)
        self.solution = solution


def solve(
    model: POMDP,
    *,
    gap: float = 1e-3,
    seconds: float = 60.0,
    megabytes: float = 2000.0,
    horizon: int | None = None,
    stop_when: Callable[[float, float], bool] | None = None,
    progress: Progress = silent,
) -> Solution:
    """Search until the bounds are within `gap`, or a limit is reached.

    Parameters
    ----------
    seconds
        A limit on the search. The first bounds are worked out before its clock starts.
    megabytes
        A limit on all that is held besides the model. A model whose set-up alone needs more is refused.
    horizon
        The number of actions. A discount of 1 needs one, unless every policy ends by itself.
    stop_when : (lower, upper) -> bool
        A limit of your own, which is asked every few milliseconds.

    Raises
    ------
    Interrupted
        On Ctrl-C. It is a `KeyboardInterrupt` that holds the best solution so far.
    """
    _check(model, horizon)
    gap = 0.0 if gap == 0 else checks.positive(gap, "gap")
    seconds = 1e12 if seconds == float("inf") else checks.positive(seconds, "seconds")
    checks.positive(megabytes, "megabytes")
    progress("Finding the first bounds", 0, 1)
    search = Search(model, horizon, gap, megabytes)
    search.advance(gap, 0)
    began = time.perf_counter()

    def bounds() -> tuple[float, float]:
        low, high = search.bounds
        return (-high, -low) if model.mdp.costs else (low, high)

    def why_stop(improving: bool) -> Reason | None:
        low, high = bounds()
        elapsed = time.perf_counter() - began
        progress(f"Searching: {low:.6g} to {high:.6g}", int(1000 * min(elapsed / seconds, 1)), 1000)
        checked: list[tuple[Reason, object]] = [
            ("gap", high - low <= gap),
            ("request", stop_when is not None and stop_when(low, high)),
            ("time", elapsed >= seconds),
            ("memory", search.megabytes >= megabytes),
            ("precision", not improving),
        ]
        return next((name for name, holds in checked if holds), None)

    work, improving = 50_000, True
    try:
        while (reason := why_stop(improving)) is None:
            improving = search.advance(max(gap - 2.01 * search.rounding, 0.0), work)
            work = min(work * 5 // 4, 20_000_000)
    except KeyboardInterrupt:
        raise Interrupted(Solution(*bounds(), False, "interrupt", time.perf_counter() - began, search)) from None
    return Solution(*bounds(), reason == "gap", reason, time.perf_counter() - began, search)


def _check(model: POMDP, horizon: int | None) -> None:
    if not isinstance(model, POMDP):
        raise InputError(f"pomdp.solve takes a POMDP, not a {type(model).__name__}; an MDP goes to trackdown.solve")
    if horizon is None:
        if model.discount == 1 and can_be_paid_for_ever(model.mdp._pairs):
            remedy = "a horizon (--horizon) or a lower discount"
            raise InputError(f"with discount 1 this model need not end, so it takes {remedy}")
        return
    longest = _MOST_LAYERED_VALUES // (model.n_states * (model.n_actions + 32))
    if checks.whole_number(horizon, "horizon") > longest:
        raise InputError(f"this model's horizon can be at most {longest:,}; leave it out, and use a discount")
