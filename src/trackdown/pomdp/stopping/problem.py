"""When to stop watching a hidden Markov model, and what to do then."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from trackdown.core import archive, checks
from trackdown.core.arrays import Array, Floats, Ints, MatrixLike, Rows, frozen, kernel_array, kernel_rows
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.hmm import HMM
from trackdown.pomdp.stopping import _backups


class StoppingProblem:
    """Watch `hmm`, and at one of a few chances stop and take one action.

    The first chance comes after `readings` observations. Waiting brings one more observation and the
    next chance. At the last chance the agent must stop.

    Parameters
    ----------
    rewards : (states, actions), dense or sparse
        What each action pays in the state of the latest observation.
    actions : optional names
    """

    def __init__(
        self,
        hmm: HMM,
        rewards: MatrixLike,
        *,
        readings: int = 1,
        chances: int,
        actions: Iterable[Hashable] | None = None,
    ) -> None:
        if hmm.chain.varying:
            raise InputError("optimal stopping needs one transition matrix for all steps")
        self.hmm = hmm
        self.rewards = frozen(sparse.csr_array(checks.matrix(rewards, "rewards")))
        if self.rewards.shape[0] != hmm.n_states:
            raise InputError(f"rewards has {self.rewards.shape[0]} rows, but the model has {hmm.n_states} states")
        if not np.isfinite(self.rewards.data).all():
            raise InputError("rewards must be finite")
        self.actions = Labels("action", self.rewards.shape[1], actions)
        self.readings = checks.whole_number(readings, "readings")
        self.chances = checks.whole_number(chances, "chances")

    @property
    def steps(self) -> int:
        """The number of observations in a run that waits until its last chance."""
        return self.readings + self.chances - 1

    @property
    def batch_size(self) -> int:
        """How many runs' beliefs to hold at a time."""
        return max(1, min(1024, 2**21 // (self.steps * self.hmm.n_states)))

    @cached_property
    def reward_rows(self) -> Rows:
        """`rewards` as kernels take it."""
        return kernel_rows(self.rewards)

    @cached_property
    def reward_vectors(self) -> Array:
        """`rewards` as one float32 vector an action."""
        return np.asarray(self.rewards.T.astype(np.float32).toarray(order="C"))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the model. The emission enters by its likelihoods of a fixed sample of observations."""
        hmm, rng = self.hmm, np.random.default_rng(0)
        probes = hmm.emission.prepare(hmm.emission.sample(rng.integers(hmm.n_states, size=64), rng))
        tables = hmm.start[None], hmm.chain.matrix(), self.rewards, hmm.emission.evidence(probes).relative()
        return archive.fingerprint(f"{self.readings} {self.chances}", *tables)

    def best_stops(self, beliefs: Floats) -> tuple[Ints, Floats]:
        """The best action in each of (n, states) beliefs, and its expected reward."""
        actions = np.empty(len(beliefs), np.intp)
        values = np.empty(len(beliefs))
        _backups.best_stops(kernel_array(beliefs), self.reward_rows, self.rewards.shape[1], actions, values)
        return actions, values

    def beliefs(self, observations: Any, *, chances: int | None = None) -> Floats:
        """Filter runs that lie end to end. Returns the belief at each chance, (chances, runs, states)."""
        steps = self.readings + (chances or self.chances) - 1
        runs = len(observations) // steps
        filtered = self.hmm.filter(observations, np.full(runs, steps)).beliefs.reshape(runs, steps, -1)
        return filtered[:, self.readings - 1 :].transpose(1, 0, 2)

    def sample_beliefs(self, runs: int, rng: np.random.Generator, *, chances: int | None = None) -> Floats:
        """`beliefs` of fresh runs, up to the given chance."""
        steps = self.readings + (chances or self.chances) - 1
        return self.beliefs(self.hmm.sample(np.full(runs, steps), rng=rng).observations, chances=chances)

    def __repr__(self) -> str:
        return f"StoppingProblem({self.hmm!r}, readings={self.readings}, chances={self.chances})"
