"""The interface between a sensor and the inference engine."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from trackdown.core import checks
from trackdown.core.arrays import Array, Floats, Ints, Matrix
from trackdown.core.errors import InputError
from trackdown.hmm.evidence import Evidence


class Emission(ABC):
    """The law of an observation in each of `n_states` states.

    For a sensor of your own, set `n_states` and write `log_likelihoods`. The other methods unlock more.
    """

    n_states: int

    @abstractmethod
    def log_likelihoods(self, observations: Array) -> Floats:
        """``log p(observations[t] | state)`` as a new (steps, states) array; all 0 where one is missing."""

    def prepare(self, observations: Any) -> Array:
        """Check a user's observations, and return the array, a row a step, that the other methods take."""
        return np.asarray(observations)

    def evidence(self, observations: Array) -> Evidence:
        """The likelihoods in the engine's form. Override it where they can be had without logarithms."""
        logs = checks.numbers(self.log_likelihoods(observations), "log-likelihoods", copy=None)
        if logs.shape != (len(observations), self.n_states):
            raise InputError(f"log-likelihoods must have shape {(len(observations), self.n_states)}, not {logs.shape}")
        if not logs.max() < np.inf:
            raise InputError(f"a log-likelihood is {logs.max()}; each must be finite, or -inf")
        return Evidence.from_logs(logs if logs.flags.owndata and logs.flags.writeable else logs.copy())

    def sample(self, states: Ints, rng: np.random.Generator) -> Array:
        """One observation from each of `states`."""
        raise InputError(f"{type(self).__name__} emissions cannot be sampled")

    def table(self) -> Matrix | None:
        """The chance of every distinct observation, (states, observations); None if they cannot be listed."""
        return None
