"""Solve a POMDP by HSVI, for as long as the user allows."""

import time
import warnings
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal, TypeAlias

from trackdown.core import jit
from trackdown.core.display.notebook import Tabular
from trackdown.core.errors import ConvergenceWarning, InputError
from trackdown.core.reading import checks, inputs
from trackdown.core.running.progress import Progress, silent
from trackdown.mdp.model.structure import can_be_paid_for_ever
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.pointbased.search import Search
from trackdown.pomdp.pointbased.store import MAX_DEPTH
from trackdown.pomdp.policies.policy import Policy

if TYPE_CHECKING:
    from pandas import DataFrame

Reason: TypeAlias = Literal["gap", "time", "memory", "depth", "precision", "interrupt", "request"]

_MOST_LAYERED_VALUES = 20_000_000
# The search runs in slices of so many machine cycles, which start small and grow.
_FIRST_SLICE, _LARGEST_SLICE = 50_000, 20_000_000
_REMEDIES = {
    "time": "the time ran out, so allow more `seconds`",
    "memory": "the memory ran out, so allow more `megabytes`",
    "depth": f"the search looks at most {MAX_DEPTH:,} steps ahead, so give a `horizon` or a lower discount",
    "precision": "floating point allows no better",
}


@dataclass(frozen=True, eq=False)
class Solution(Tabular):
    """What `solve` returns. Calling it calls its `policy`.

    Attributes
    ----------
    lower, upper : float
        The start's optimal value, or cost, lies between these.
    converged : bool
        Whether they are within the gap that was asked for.
    stopped_by : "gap", "time", "memory", "depth", "precision", "interrupt" or "request"
        What ended the search. A request is that of `stop_when`.
    seconds : float
        How much of its time limit the search used.
    """

    lower: float
    upper: float
    converged: bool
    stopped_by: Reason
    seconds: float
    _search: Search = field(repr=False)

    @cached_property
    def policy(self) -> Policy:
        """It earns at least `lower`, or with costs pays at most `upper`. It is put together on first use."""
        return self._search.policy()

    @property
    def first_actions(self) -> list[Hashable]:
        """The action that a controller begins with, for each of the model's `openings`. It needs no `policy`."""
        return [self._search._model.actions[action] for action in self._search.first_actions()]

    def __call__(self, belief: inputs.VectorLike, step: int = 0) -> Hashable:
        """The action's name, for (states,) probabilities by position or by label."""
        return self.policy(belief, step)

    def to_frame(self) -> "DataFrame":
        """The policy's alpha vectors, as `Policy.to_frame` gives them."""
        return self.policy.to_frame()

    def _repr_html_(self) -> str | None:
        return super()._repr_html_() if self.policy._fits_a_notebook else None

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
    """Find a policy by heuristic search value iteration (HSVI), with bounds on the optimum.

    Parameters
    ----------
    model
        The search plans for the beliefs that its `start` leads to.
    gap
        Stop when the bounds are this close.
    seconds
        A limit on the search. It counts neither the first bounds, nor compiling, nor kernels that run uncompiled.
    megabytes
        A limit on all that is held besides the model. A model whose set-up alone needs more is refused.
    horizon
        The number of actions. A discount of 1 needs one, unless every policy ends by itself.
    stop_when : (lower, upper) -> bool
        A limit of your own, which is asked after each slice of the search: mostly every few milliseconds.
    progress
        Hears the bounds as they close.

    Returns
    -------
    Solution
        Its bounds are true, rounding included, whatever stopped the search.

    Raises
    ------
    Interrupted
        On Ctrl-C. It is a `KeyboardInterrupt` that holds the best solution so far.

    Warns
    -----
    ConvergenceWarning
        If time, memory, the depth of its trials or the precision of floats stopped the search short of `gap`.

    References
    ----------
    Smith and Simmons (2004), "Heuristic search value iteration for POMDPs".

    Hauskrecht (2000), "Value-function approximations for partially observable Markov decision processes".

    Examples
    --------
    Guess where a coin lies, three times. Each guess shows it.

    >>> coin = POMDP([[[1, 0], [0, 1]]] * 2, [[[1, 0], [0, 1]]] * 2, [[1, 0], [0, 1]], 1, actions=["left", "right"])
    >>> solution = solve(coin, horizon=3)
    >>> solution, solution([0.2, 0.8])
    (Solution(2.5 to 2.5, converged), 'right')
    """
    _check(model, horizon)
    gap = 0.0 if gap == 0 else checks.positive(gap, "gap")
    seconds = 1e12 if seconds == float("inf") else checks.positive(seconds, "seconds")
    checks.positive(megabytes, "megabytes")
    progress("Finding the first bounds", 0, 1)
    search = Search(model, horizon, gap, megabytes)
    began = _clock()

    def bounds() -> tuple[float, float]:
        lower, upper = search.bounds
        return (-upper, -lower) if model.mdp.costs else (lower, upper)

    def elapsed() -> float:
        return max(_clock() - began, 0.0)

    def why_stop(improving: bool) -> Reason | None:
        lower, upper = bounds()
        used = elapsed() / seconds
        progress(f"Searching: {lower:.6g} to {upper:.6g}", int(1000 * min(used, 1)), 1000)
        checked: list[tuple[Reason, object]] = [
            ("gap", upper - lower <= gap),
            ("request", stop_when is not None and stop_when(lower, upper)),
            ("time", used >= 1),
            ("memory", search.megabytes >= megabytes),
            ("depth", not improving and search.is_too_shallow),
            ("precision", not improving),
        ]
        return next((name for name, holds in checked if holds), None)

    work, improving = _FIRST_SLICE, True
    try:
        while (reason := why_stop(improving)) is None:
            improving = search.advance(max(gap - 2.01 * search.rounding, 0.0), work)
            work = min(work * 5 // 4, _LARGEST_SLICE)
    except KeyboardInterrupt:
        raise Interrupted(Solution(*bounds(), False, "interrupt", elapsed(), search)) from None

    lower, upper = bounds()
    if reason in _REMEDIES:
        message = f"not converged: the bounds are {upper - lower:.3g} apart, above the gap {gap:g}; {_REMEDIES[reason]}"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return Solution(lower, upper, reason == "gap", reason, elapsed(), search)


def check_that_runs_end(model: POMDP, horizon: int | None) -> None:
    """Refuse a model in which some policy's return has no limit."""
    if horizon is None and model.discount == 1 and can_be_paid_for_ever(model.mdp._pairs):
        raise InputError("with discount 1 this model need not end, so it takes a `horizon` or a lower discount")


def _check(model: POMDP, horizon: int | None) -> None:
    if not isinstance(model, POMDP):
        raise InputError(f"pomdp.solve takes a POMDP, not a {type(model).__name__}; an MDP goes to trackdown.solve")
    check_that_runs_end(model, horizon)
    longest = _MOST_LAYERED_VALUES // (model.n_states * (model.n_actions + 32))
    if horizon is not None and checks.whole_number(horizon, "horizon") > longest:
        raise InputError(f"this model's horizon can be at most {longest:,}; leave it out, and use a discount")


def _clock() -> float:
    return time.perf_counter() - jit.overhead()
