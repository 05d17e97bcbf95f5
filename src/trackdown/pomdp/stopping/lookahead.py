"""The Bellman backup of a stopping problem: wait one step, then take the best known plan."""

from functools import cached_property

import numpy as np

from trackdown.core.arrays import Array, Floats
from trackdown.pomdp.stopping import _backups
from trackdown.pomdp.stopping._backups import Shelves
from trackdown.pomdp.stopping.buckets import no_shelves
from trackdown.pomdp.stopping.channel import Channel
from trackdown.pomdp.stopping.problem import StoppingProblem

_NO_PLANS = np.empty((0, 0), dtype=np.int32)
# At a coarseness of 1, a rough look ahead skips states this many times less likely than under a uniform belief.
_RARITY = 30


class Lookahead:
    """Looks from one chance to the next, where waiting is valued by `later`; None if that one is the last."""

    def __init__(self, problem: StoppingProblem, channel: Channel, later: Shelves | None, coarseness: float) -> None:
        self._problem, self._channel = problem, channel
        self._informed = problem.informed
        self._transition = problem.hmm.chain.matrix()
        self._rare = coarseness / (_RARITY * problem.hmm.n_states)
        self._shelves = no_shelves(problem.hmm.n_states, coarseness) if later is None else later
        self._plans = problem.reward_rows, self._informed.stop_vectors, self._shelves, later is not None

    def _scratch(self) -> _backups.Scratch:
        return _backups.scratch_for(self._shelves, self._problem.rewards.shape[1])

    def _run(self, predicted: Floats, plans: Array, *, rough: bool) -> tuple[Floats, int]:
        values = np.empty(len(predicted))
        work = _backups.look_ahead(
            np.ascontiguousarray(predicted), self._channel.by_state, self._channel.by_symbol[0],
            *self._plans, self._rare if rough else 0.0, self._scratch(), plans, values,
        )  # fmt: skip
        return values, work

    def next_values(self, beliefs: Floats) -> Floats:
        """The value of beliefs at the next chance."""
        values = np.empty(len(beliefs))
        _backups.belief_values(beliefs, *self._plans, self._scratch(), values)
        return beliefs @ self._informed.best + self._informed.unit * values

    def waiting(self, beliefs: Floats, *, rough: bool = False) -> tuple[Floats, int]:
        """The mean of `next_values` over the channel's observations, and the work that it took."""
        values, work = self._run(beliefs @ self._transition, _NO_PLANS, rough=rough)
        return beliefs @ (self._informed.best + self._informed.drift) + self._informed.unit * values, work

    def vectors(self, beliefs: Floats) -> Array:
        """For each belief, what its best plan of waiting earns from every state."""
        usual, usual_earnings = self._usual
        plans = np.tile(usual, (len(beliefs), 1))
        self._run(beliefs @ self._transition, plans, rough=True)
        earnings = np.tile(usual_earnings, (len(plans), 1))
        stops = self._informed.stop_vectors
        _backups.add_changes(plans, usual, self._channel.by_symbol, stops, self._shelves, earnings)
        return self._informed.in_units(self._informed.drift + self._informed.unit * (self._transition @ earnings.T).T)

    @cached_property
    def _usual(self) -> tuple[Array, Floats]:
        """The best plan after each observation when nothing else is known, and what those plans earn."""
        live = self._informed.live
        plans = np.full((1, self._channel.table.shape[0]), ~0, dtype=np.int32)
        self._run(live[None] / live.sum(), plans, rough=False)
        heard = self._channel.table.tocoo()
        plan = plans[0, heard.row]
        stopping = self._informed.stop_vectors[np.maximum(~plan, 0), heard.col]
        waiting = self._shelves.vectors[np.maximum(plan, 0), heard.col] + np.float64(self._shelves.offset)
        earnings: Array = np.bincount(heard.col, heard.data * np.where(plan < 0, stopping, waiting), len(live))
        return plans[0], earnings
