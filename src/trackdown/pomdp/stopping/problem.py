"""When to stop watching a hidden Markov model, and what to do then."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from trackdown.core.arrays import CSR, Floats, Ints, Seed, frozen
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks, inputs
from trackdown.core.storage import archive
from trackdown.hmm import HMM, Evidence, Family
from trackdown.pomdp.stopping import _backups
from trackdown.pomdp.stopping.full_information import Informed

# Variances of rewards must not overflow.
_LARGEST_REWARD = 1e150


class StoppingProblem:
    """Watch `hmm`, and at one of a few chances stop and take one action.

    The first chance comes after `readings` observations. Waiting brings one more observation and the
    next chance. At the last chance the agent must stop.

    Parameters
    ----------
    rewards : (states, actions), dense or sparse
        What each action pays in the state of the latest observation. A frame or a mapping is read by its labels.
    actions : optional names
    """

    def __init__(
        self,
        hmm: HMM,
        rewards: inputs.TableLike,
        *,
        readings: int = 1,
        chances: int,
        actions: Iterable[Hashable] | None = None,
    ) -> None:
        if not isinstance(hmm, HMM):
            raise InputError(f"a stopping problem watches an HMM, not a {type(hmm).__name__}")
        if hmm.chain.varying:
            raise InputError("optimal stopping needs one transition matrix for all steps")
        self.hmm = hmm
        names = inputs.agreed_names("action", actions, inputs.names_on(rewards, 1))
        named = None if names is None else Labels("action", len(names := list(names)), names)
        self.rewards = frozen(sparse.csr_array(inputs.table(rewards, hmm.states, named, "rewards")))
        if not (np.abs(self.rewards.data) <= _LARGEST_REWARD).all():
            raise InputError(f"rewards must be finite, and at most {_LARGEST_REWARD:g} in size")
        self.actions = Labels("action", self.rewards.shape[1], named)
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
    def reward_rows(self) -> CSR:
        """`rewards` as kernels take it."""
        return CSR.of(self.rewards)

    @cached_property
    def informed(self) -> Informed:
        """What an agent that sees the state would earn."""
        return Informed(self.hmm, self.rewards, self.readings, self.chances)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the model. The emission enters by its likelihoods of a fixed sample of observations."""
        tables = self.hmm.start[None], self.hmm.chain.matrix(), self.rewards, self._probes.relative()
        return archive.fingerprint(f"{self.readings} {self.chances}", *tables)

    @cached_property
    def sensor_fingerprint(self) -> str:
        """A hash of what `fingerprint` rounds away: faint likelihoods, and rare symbols."""
        emission = self.hmm.emission
        listed = emission.table() if isinstance(emission, Family) else None
        return archive.fingerprint("", self._probes.logs(), *([] if listed is None else [listed]))

    @cached_property
    def _probes(self) -> Evidence:
        rng = np.random.default_rng(0)
        return self._sample_evidence(rng.integers(self.hmm.n_states, size=64), rng)

    def read_beliefs(self, beliefs: inputs.TableLike) -> Floats:
        """Check (n, states) beliefs."""
        return inputs.distributions(beliefs, self.hmm.states, "beliefs")

    def read_chances(self, chances: int, name: str, *, least: int = 1) -> int:
        """Check a number of chances."""
        if checks.whole_number(chances, name, least=least) > self.chances:
            raise InputError(f"{name} is {chances}, but the problem has {self.chances} chances")
        return int(chances)

    def best_stops(self, beliefs: inputs.TableLike) -> tuple[Ints, Floats]:
        """The best action in each of (n, states) beliefs, and its expected reward."""
        beliefs = self.read_beliefs(beliefs)
        actions = np.empty(len(beliefs), np.intp)
        values = np.empty(len(beliefs))
        _backups.best_stops(beliefs, self.reward_rows, self.rewards.shape[1], actions, values)
        return actions, values

    def beliefs(self, observations: Any, *, chances: int | None = None) -> Floats:
        """Filter runs that lie end to end. Returns the belief at each chance, (chances, runs, states)."""
        steps = self._steps_to(chances)
        runs, spare = divmod(len(observations), steps)
        if spare or not runs:
            raise InputError(f"runs have {steps} observations each, so {len(observations)} are not whole runs")
        filtered = self.hmm.filter(observations, np.full(runs, steps)).beliefs.reshape(runs, steps, -1)
        return np.ascontiguousarray(filtered[:, self.readings - 1 :].transpose(1, 0, 2))

    def sample_beliefs(self, runs: int, rng: Seed, *, chances: int | None = None) -> Floats:
        """`beliefs` of fresh runs, up to the given chance."""
        lengths = np.full(checks.whole_number(runs, "runs"), self._steps_to(chances))
        return self.beliefs(self.hmm.sample(lengths, rng=rng).observations, chances=chances)

    def sample_likelihoods(self, states: Ints, rng: np.random.Generator) -> Floats:
        """For one observation from each of `states`, every state's likelihood up to a factor."""
        return self._sample_evidence(states, rng).relative()

    def _sample_evidence(self, states: Ints, rng: np.random.Generator) -> Evidence:
        emission = self.hmm.emission
        return emission.evidence(emission.prepare(emission.sample(states, rng)))

    def _steps_to(self, chances: int | None) -> int:
        return self.steps if chances is None else self.readings + self.read_chances(chances, "chances") - 1

    def __repr__(self) -> str:
        return f"StoppingProblem({self.hmm!r}, readings={self.readings}, chances={self.chances})"
