"""A fixed number of steps, by backward induction.

    V_horizon = the final values,    V_t = T V_(t+1)

Source: Puterman, "Markov Decision Processes" (1994), section 4.5.
"""

from dataclasses import dataclass
from functools import cached_property
from math import isqrt
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Floats, frozen
from trackdown.core.display.notebook import Tabular
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.jit import kernel
from trackdown.core.jit.loops import larger
from trackdown.core.reading import checks
from trackdown.core.running.threads import spans
from trackdown.mdp.model.backups import Rows, sweep, sweep_steps, unsigned
from trackdown.mdp.model.pairs import BRIEF, EPSILON
from trackdown.mdp.model.policies import ValuesLike, value_array
from trackdown.mdp.model.process import MDP, Action, State, checked
from trackdown.mdp.solvers import howard
from trackdown.mdp.solvers.solution import policy_frame, start_bounds

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_HORIZON = 10_000_000
MAX_VALUES = 2_000_000_000
_BLOCK_VALUES = 2**23
# An account of rounding: the error if each backup rounded once, at the latest step and at the worst; the largest value.
_LATEST, _WORST, _SIZE = range(3)


class _Steps(NamedTuple):
    """Some steps in a row: the `values` at each and after the last, and the actions."""

    values: Floats
    policy: Array


def _backward_induction(rows: Rows, discount: float, pair_actions: Array, steps: _Steps, rounding: Floats) -> None:
    """Fill in `steps`, from the last row of its values, and keep account of the `rounding`."""
    values, policy = steps
    choice = np.empty(values.shape[1], np.intp)
    for step in range(len(policy) - 1, -1, -1):
        sweep(rows, discount, values[step + 1], values[step], choice)
        size = 0.0
        for state in range(len(choice)):
            policy[step, state] = pair_actions[unsigned(choice[state])]
            size = larger(larger(abs(values[step + 1, state]), abs(values[step, state])), size)
        rounding[_LATEST] = EPSILON * size + discount * rounding[_LATEST]
        rounding[_WORST] = larger(rounding[_LATEST], rounding[_WORST])
        rounding[_SIZE] = larger(size, rounding[_SIZE])


def _work(rows: Rows, _discount: float, _pair_actions: Array, steps: _Steps, _rounding: Floats) -> int:
    return len(steps.policy) * sweep_steps(rows)


# One kernel for each type in which actions are held.
_INDUCTIONS = {
    kind: kernel(allocates=True, fixed_types=True, work=_work)(_backward_induction) for kind in (np.int16, np.int32)
}


class _Blocks:
    """The steps in blocks. Only the values that end each block are kept; the rest is worked out again on demand."""

    def __init__(self, mdp: MDP, horizon: int, final_values: Floats) -> None:
        self._mdp, self._horizon = mdp, horizon
        self.length = max(isqrt(horizon), _BLOCK_VALUES // mdp.n_states, 1)
        self.count = max(-(-horizon // self.length), 1)
        self._ends = {self.count - 1: final_values}
        rounding = np.zeros(3)
        for block in reversed(range(self.count)):
            steps = self._induct(block, rounding)
            self._ends[block - 1] = steps.values[0].copy()
            _, worst, size = rounding.tolist()
            if not size < np.inf:
                raise howard.overflow()
        self._held = 0, steps
        discounted_steps = horizon if mdp.discount == 1 else min(horizon, 1 / (1 - mdp.discount))
        self.bound: float = mdp._pairs.rounding(1.0) / EPSILON * worst + mdp._pairs.doubt(size) * discounted_steps

    def _induct(self, block: int, rounding: Floats) -> _Steps:
        mdp, steps = self._mdp, min(self.length, self._horizon - block * self.length)
        values = np.empty((steps + 1, mdp.n_states))
        values[-1] = self._ends[block]
        kind = np.int16 if mdp.n_actions < 2**15 else np.int32
        policy = np.empty((steps, mdp.n_states), kind)
        actions = mdp._pair_actions.astype(kind)
        # Between calls, Python hears Ctrl-C.
        for span in reversed(list(spans(steps, max(1, BRIEF // (10 * mdp._pairs.sweep_cost + 100))))):
            some = _Steps(values[span.start : span.stop + 1], policy[span])
            _INDUCTIONS[kind](mdp._pairs.rows, mdp.discount, actions, some, rounding)
        return _Steps(values, frozen(policy))

    def __getitem__(self, block: int) -> _Steps:
        held, steps = self._held
        if held != block:
            steps = self._induct(block, np.zeros(3))
            self._held = block, steps
        return steps


@dataclass(frozen=True, eq=False)
class FiniteSolution(Tabular):
    """The best plan for a finite horizon. Call it with a state and a step to get the action by name.

    A long plan is not held whole. Reading its steps in order works each out once more, in little memory.

    Attributes
    ----------
    mdp, horizon
        What was solved.
    error_bound
        No value, at any step, is further from the true one.
    converged
        Always true, since only rounding stands between the values and the true ones.
    """

    mdp: MDP
    horizon: int
    error_bound: float
    _blocks: _Blocks
    converged: bool = True

    @cached_property
    def values(self) -> Floats:
        """The values with the whole horizon ahead."""
        return frozen(self.values_at(0))

    @property
    def lower(self) -> float:
        """The optimal value, or cost, of the model's `start` is at least this."""
        return start_bounds(self.mdp, self.values, self.error_bound)[0]

    @property
    def upper(self) -> float:
        """The optimal value, or cost, of the model's `start` is at most this."""
        return start_bounds(self.mdp, self.values, self.error_bound)[1]

    def to_frame(self, step: int = 0) -> "DataFrame":
        """A row for each state, with its `value` and its `action` at a step from 0 to `horizon`."""
        over = self._place(step, self.horizon + 1) == self._place(self.horizon, self.horizon + 1)
        policy = np.full(self.mdp.n_states, -1) if over else self.policy_at(step % (self.horizon + 1))
        return policy_frame(self.mdp, policy, value=self.values_at(step))

    def values_at(self, step: int) -> Floats:
        """The values at a step from 0 to `horizon`, shape (states,)."""
        block, row = self._place(step, self.horizon + 1)
        return np.asarray(self.mdp._sign * self._blocks[block].values[row])

    def policy_at(self, step: int) -> Array:
        """The action indices at a step below `horizon`, shape (states,); -1 in terminal states."""
        block, row = self._place(step, self.horizon)
        return np.asarray(self._blocks[block].policy[row])

    @cached_property
    def step_values(self) -> Floats:
        """`values_at` for all steps, shape (horizon + 1, states). It is built when it is first read."""
        table = self._whole("values", self.horizon + 1)
        table *= self.mdp._sign
        return frozen(table)

    @cached_property
    def policy(self) -> Array:
        """`policy_at` for all steps, shape (horizon, states). It is built when it is first read."""
        return frozen(self._whole("policy", self.horizon))

    def _whole(self, field: str, steps: int) -> Array:
        blocks = self._blocks
        table = np.empty((steps, self.mdp.n_states), getattr(blocks[0], field).dtype)
        for block in range(blocks.count):
            rows = getattr(blocks[block], field)
            table[block * blocks.length :][: len(rows)] = rows
        return table

    def _place(self, step: int, steps: int) -> tuple[int, int]:
        if checks.whole_number(step, "step", least=-steps) >= steps:
            raise InputError(f"the horizon is {self.horizon}, so there is no step {step}")
        block = min(step % steps // self._blocks.length, self._blocks.count - 1)
        return block, step % steps - block * self._blocks.length

    def __call__(self, state: State, step: int = 0) -> Action:
        action = self.policy_at(step)[self.mdp.states.index(state)]
        return None if action < 0 else self.mdp.actions[action]

    def value(self, state: State, step: int = 0) -> float:
        """The value of a state, by name."""
        block, row = self._place(step, self.horizon + 1)
        return self.mdp._sign * float(self._blocks[block].values[row, self.mdp.states.index(state)])

    def __repr__(self) -> str:
        start = f"{self.mdp.start @ self.values:.6g} at the start"
        return f"FiniteSolution({counted(self.mdp.n_states, 'state')}, {start}, horizon={self.horizon})"


def solve_finite(mdp: MDP, horizon: int, *, final_values: ValuesLike = 0.0) -> FiniteSolution:
    """The best total of `horizon` discounted rewards, by backward induction.

    Parameters
    ----------
    mdp
        The model. A terminal state is worth its own value whenever it is reached.
    horizon
        The number of steps.
    final_values : float or (states,)
        What the state after the last step is worth. It is discounted too.

    Returns
    -------
    FiniteSolution
        Values and a policy for each step, exact but for rounding, which its `error_bound` covers.

    References
    ----------
    Puterman, "Markov Decision Processes" (1994), section 4.5.
    """
    pairs = checked(mdp)._pairs
    longest = min(MAX_HORIZON, MAX_VALUES // mdp.n_states)
    if (horizon := checks.whole_number(horizon, "horizon", least=0)) > longest:
        raise InputError(f"this model's horizon can be at most {longest:,}; leave it out, and use a discount")
    final = np.where(mdp.terminal, pairs.rewards[pairs.firsts[:-1]], mdp._sign * value_array(mdp, final_values))
    blocks = _Blocks(mdp, horizon, final)
    return FiniteSolution(mdp, horizon, blocks.bound, blocks)
