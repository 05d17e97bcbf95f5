"""Solve a POMDP for as long as the user allows."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from trackdown.core import checks
from trackdown.core.errors import InputError
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.pointbased import initial
from trackdown.pomdp.pointbased.search import Search
from trackdown.pomdp.policy import Policy

_MOST_LAYERED_VALUES = 20_000_000
Reason = Literal["gap", "time", "memory", "precision", "interrupt", "request"]


@dataclass(frozen=True, eq=False)
class Solution:
    """The start's optimal value, or cost, lies from `lower` to `upper`. `stopped_by` says what ended the search.

    `policy` earns at least `lower`, or with costs pays at most `upper`.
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

    def __repr__(self) -> str:
        state = "converged" if self.converged else f"NOT converged: {self.stopped_by}"
        return f"Solution({self.lower:.6g} to {self.upper:.6g}, {state})"


def solve(
    model: POMDP,
    *,
    gap: float = 1e-3,
    seconds: float = 60.0,
    megabytes: float = 2000.0,
    horizon: int | None = None,
    watch: Callable[[float, float, float], bool | None] | None = None,
) -> Solution:
    """Search until the bounds are within `gap`, or a limit is reached. Ctrl-C returns the best so far.

    Parameters
    ----------
    seconds, megabytes
        Limits on the search. The first bounds are worked out before its clock starts.
    horizon
        The number of actions. A discount of 1 needs one, unless every policy ends by itself.
    watch : (seconds, lower, upper) -> stop?
        Called every few milliseconds.
    """
    if not isinstance(model, POMDP):
        raise InputError(f"pomdp.solve takes a POMDP, not a {type(model).__name__}; an MDP goes to trackdown.solve")
    mdp, gap = model.mdp, 0.0 if gap == 0 else checks.positive(gap, "gap")
    seconds, megabytes = checks.positive(min(seconds, 1e12), "seconds"), checks.positive(megabytes, "megabytes")
    if horizon is None and mdp.discount == 1:
        initial.check_ending(model)
    if (
        horizon is not None
        and checks.whole_number(horizon, "horizon") * mdp.n_states * (mdp.n_actions + 32) > _MOST_LAYERED_VALUES
    ):
        raise InputError(f"a horizon of {horizon:,} is too long for this model; leave it out, and use a discount")
    search = Search(model, horizon)
    search.advance(gap, 0)
    began, work, reason = time.perf_counter(), 50_000, None

    def bounds() -> tuple[float, float]:
        low, high = search.bounds
        return (-high, -low) if mdp.costs else (low, high)

    def why_stop(improving: bool) -> Reason | None:
        (low, high), elapsed = bounds(), time.perf_counter() - began
        asked = watch is not None and watch(elapsed, low, high)
        checked: list[tuple[Reason, object]] = [
            ("gap", high - low <= gap),
            ("request", asked),
            ("time", elapsed >= seconds),
            ("memory", search.megabytes >= megabytes),
            ("precision", not improving),
        ]
        return next((name for name, holds in checked if holds), None)

    try:
        reason = why_stop(True)
        while reason is None:
            reason, work = (
                why_stop(search.advance(max(gap - 2.01 * search.rounding, 0.0), work)),
                min(work * 5 // 4, 20_000_000),
            )
    except KeyboardInterrupt:
        reason = "interrupt"
    return Solution(*bounds(), reason == "gap", reason, time.perf_counter() - began, search)
