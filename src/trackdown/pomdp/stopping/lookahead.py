"""The Bellman backup of a stopping problem: wait one step, then take the best known plan."""

from functools import cached_property

import numpy as np

from trackdown.core.arrays import Array, Floats
from trackdown.pomdp.stopping import _backups
from trackdown.pomdp.stopping._backups import Shelves
from trackdown.pomdp.stopping.channel import Channel
from trackdown.pomdp.stopping.problem import StoppingProblem
from trackdown.pomdp.stopping.shelves import no_shelves

_NO_PLANS = np.empty((0, 0), dtype=np.int32)
# A rough look ahead skips the states that are this many times less likely than under a uniform belief.
_RARITY = 30


class Lookahead:
    """Looks from one chance to the next, where waiting is valued by `later`; None if that one is the last."""

    def __init__(self, problem: StoppingProblem, channel: Channel, later: Shelves | None) -> None:
        self._problem, self._channel = problem, channel
        self._transition = problem.hmm.chain.matrix()
        self._shelves = no_shelves(problem.hmm.n_states) if later is None else later
        self._plans = problem.reward_rows, problem.reward_vectors, self._shelves, later is not None

    def _scratch(self) -> _backups.Scratch:
        return _backups.scratch_for(self._shelves, self._problem.rewards.shape[1])

    def _run(self, predicted: Floats, plans: Array, *, rough: bool) -> tuple[Floats, int]:
        values = np.empty(len(predicted))
        rare = 1 / (_RARITY * predicted.shape[1]) if rough and predicted.shape[1] > _backups.FEW_STATES else 0.0
        work = _backups.look_ahead(
            np.ascontiguousarray(predicted), self._channel.by_state, self._channel.by_symbol[0],
            *self._plans, rare, self._scratch(), plans, values,
        )  # fmt: skip
        return values, work

    def next_values(self, beliefs: Floats) -> Floats:
        """The value of beliefs at the next chance."""
        values = np.empty(len(beliefs))
        _backups.belief_values(np.ascontiguousarray(beliefs), *self._plans, self._scratch(), values)
        return values

    def waiting(self, beliefs: Floats, *, rough: bool = False) -> tuple[Floats, int]:
        """The mean of `next_values` over the channel's observations, and the work that it took."""
        return self._run(beliefs @ self._transition, _NO_PLANS, rough=rough)

    def vectors(self, beliefs: Floats) -> Array:
        """For each belief, what its best plan of waiting earns from every state."""
        usual, usual_earnings = self._usual
        plans = np.tile(usual, (len(beliefs), 1))
        self._run(beliefs @ self._transition, plans, rough=True)
        return np.array((self._transition @ self._earnings(plans, usual, usual_earnings).T).T, np.float32, order="C")

    @cached_property
    def _usual(self) -> tuple[Array, Floats]:
        """The best plan after each observation when nothing else is known, and what those plans earn."""
        n = self._problem.hmm.n_states
        first_action = np.full(self._channel.table.shape[0], ~0, dtype=np.int32)
        plans = first_action[None].copy()
        self._run(np.full((1, n), 1 / n), plans, rough=False)
        return plans[0], self._earnings(plans, first_action, self._problem.reward_vectors[0])[0]

    def _earnings(self, plans: Array, known_plans: Array, known_earnings: Array) -> Floats:
        earnings = np.tile(known_earnings.astype(np.float64), (len(plans), 1))
        stops = self._problem.reward_vectors
        _backups.add_changes(plans, known_plans, self._channel.by_symbol, stops, self._shelves, earnings)
        return earnings
