"""A fixed number of steps, by backward induction."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from math import isqrt
from typing import Any

import numpy as np

from trackdown.core.arrays import Array, Floats
from trackdown.core.errors import InputError
from trackdown.core.reading import checks
from trackdown.core.running.threads import spans
from trackdown.mdp.model import backups
from trackdown.mdp.model.pairs import BRIEF
from trackdown.mdp.model.policies import ValuesLike, value_array
from trackdown.mdp.model.process import MDP, checked
from trackdown.mdp.solvers import howard

MAX_HORIZON = 10_000_000
MAX_VALUES = 2_000_000_000
_BLOCK_VALUES = 2**23


class _Blocks:
    """The steps in blocks. Only the values that end each block are kept; the rest is worked out again on demand."""

    def __init__(self, mdp: MDP, horizon: int, final_values: Floats) -> None:
        self._mdp, self._horizon = mdp, horizon
        self.length = max(isqrt(horizon), _BLOCK_VALUES // mdp.n_states, 1)
        self.count = max(-(-horizon // self.length), 1)
        self._ends = {self.count - 1: final_values}
        self.bound = error = 0.0
        for block in reversed(range(self.count)):
            values, policy, sizes = self._induct(block)
            self._ends[block - 1] = values[0].copy()
            size = float(sizes.max(initial=0))
            if not size < np.inf:
                raise howard.overflow()
            errors = mdp._pairs.rounding(sizes) + mdp._pairs.doubt(size)
            # No step's error is more than the largest in each of the steps after it, discounted.
            weights = mdp.discount ** np.arange(len(sizes))
            self.bound = max(self.bound, error + min(float(errors.sum()), float(errors.max(initial=0) * weights.sum())))
            error = float(errors @ weights) + mdp.discount ** len(sizes) * error
        self._held = 0, values, policy

    def _induct(self, block: int) -> tuple[Floats, Array, Floats]:
        mdp, steps = self._mdp, min(self.length, self._horizon - block * self.length)
        values = np.empty((steps + 1, mdp.n_states))
        values[-1] = self._ends[block]
        policy = np.empty((steps, mdp.n_states), np.int16 if mdp.n_actions < 2**15 else np.int32)
        sizes = np.empty(steps)
        actions = mdp._pair_actions.astype(policy.dtype)
        # Between calls, Python hears Ctrl-C.
        for span in reversed(list(spans(steps, max(1, BRIEF // (10 * mdp._pairs.sweep_cost + 100))))):
            later = values[span.start : span.stop + 1]
            backups.induct(mdp._pairs.rows, mdp.discount, actions, later, policy[span], sizes[span])
        return values, policy, sizes

    def __getitem__(self, block: int) -> tuple[Floats, Array]:
        """The values to maximise at each step of a block and just after it, and the actions."""
        held = self._held
        if held[0] != block:
            self._held = held = block, *self._induct(block)[:2]
        return held[1:]


@dataclass(frozen=True, eq=False)
class FiniteSolution:
    """The best plan for a finite horizon. Call it with a state and a step to get the action by name.

    A long plan is not held whole. Reading its steps in order works each out once more, in little memory.

    Attributes
    ----------
    error_bound
        No value, at any step, is further from the true one.
    """

    mdp: MDP
    horizon: int
    error_bound: float
    _blocks: _Blocks
    converged: bool = True

    @cached_property
    def values(self) -> Floats:
        """The values with the whole horizon ahead."""
        return self.values_at(0)

    def values_at(self, step: int) -> Floats:
        """The values at a step from 0 to `horizon`, shape (states,)."""
        block, row = self._place(step, self.horizon + 1)
        return np.asarray(self.mdp._sign * self._blocks[block][0][row])

    def policy_at(self, step: int) -> Array:
        """The action indices at a step below `horizon`, shape (states,); -1 in terminal states."""
        block, row = self._place(step, self.horizon)
        return np.asarray(self._blocks[block][1][row])

    @cached_property
    def step_values(self) -> Floats:
        """`values_at` for all steps, shape (horizon + 1, states). It is built when it is first read."""
        table = self._whole(0, self.horizon + 1)
        table *= self.mdp._sign
        return table

    @cached_property
    def policy(self) -> Array:
        """`policy_at` for all steps, shape (horizon, states). It is built when it is first read."""
        return self._whole(1, self.horizon)

    def _whole(self, part: int, steps: int) -> Array:
        blocks = self._blocks
        table = np.empty((steps, self.mdp.n_states), blocks[0][part].dtype)
        for block in range(blocks.count):
            rows = blocks[block][part]
            table[block * blocks.length :][: len(rows)] = rows
        return table

    def _place(self, step: int, steps: int) -> tuple[int, int]:
        if checks.whole_number(step, "step", least=-steps) >= steps:
            raise InputError(f"the horizon is {self.horizon}, so there is no step {step}")
        block = min(step % steps // self._blocks.length, self._blocks.count - 1)
        return block, step % steps - block * self._blocks.length

    def __call__(self, state: Hashable, step: int = 0) -> Any:
        action = self.policy_at(step)[self.mdp.states.index(state)]
        return None if action < 0 else self.mdp.actions[action]

    def value(self, state: Hashable, step: int = 0) -> float:
        """The value of a state, by name."""
        block, row = self._place(step, self.horizon + 1)
        return self.mdp._sign * float(self._blocks[block][0][row, self.mdp.states.index(state)])

    def __repr__(self) -> str:
        return f"FiniteSolution({self.mdp.n_states} states, horizon={self.horizon})"


def solve_finite(mdp: MDP, horizon: int, *, final_values: ValuesLike = 0.0) -> FiniteSolution:
    """The best total of `horizon` discounted rewards, plus the discounted `final_values` of the last state.

    A terminal state is worth its own value whenever it is reached.
    """
    pairs = checked(mdp)._pairs
    longest = min(MAX_HORIZON, MAX_VALUES // mdp.n_states)
    if (horizon := checks.whole_number(horizon, "horizon", least=0)) > longest:
        raise InputError(f"this model's horizon can be at most {longest:,}; leave it out, and use a discount")
    final = np.where(mdp.terminal, pairs.rewards[pairs.firsts[:-1]], mdp._sign * value_array(mdp, final_values))
    blocks = _Blocks(mdp, horizon, final)
    return FiniteSolution(mdp, horizon, blocks.bound, blocks)
