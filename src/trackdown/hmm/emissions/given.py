"""Log-likelihoods that the user works out."""

from typing import Any

import numpy as np

from trackdown.core import checks
from trackdown.core.arrays import Array, Floats
from trackdown.core.errors import InputError
from trackdown.hmm.emissions.base import Emission, built_in


@built_in
class LogLikelihoods(Emission):
    """The observations are themselves log-likelihoods, shape (steps, states).

    An entry may be -inf. A row of zeros, or None, is a missing observation.
    """

    def __init__(self, n_states: int) -> None:
        self.n_states = checks.whole_number(n_states, "n_states")

    def prepare(self, observations: Any) -> Floats:
        if isinstance(observations, list | tuple):
            observations = [np.zeros(self.n_states) if row is None else row for row in observations]
        logs = checks.numbers(observations, "log-likelihoods", copy=None)
        if logs.ndim != 2 or logs.shape[1] != self.n_states:
            raise InputError(f"log-likelihoods must have shape (steps, {self.n_states}), not {logs.shape}")
        if logs.size and not logs.max() < np.inf:
            step, state = np.argwhere(~(logs < np.inf))[0]
            raise InputError(f"step {step}: the log-likelihood of state {state} is {logs[step, state]}")
        return logs

    def log_likelihoods(self, observations: Array) -> Floats:
        return observations

    def __repr__(self) -> str:
        return "LogLikelihoods()"
