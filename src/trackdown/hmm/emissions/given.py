"""Log-likelihoods that the user works out."""

from copy import copy
from typing import Any

import numpy as np

from trackdown.core.arrays import Array, Floats
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks, inputs
from trackdown.hmm.emissions.base import Emission, built_in
from trackdown.hmm.reading.containers import Observations, steps_of, table_columns


@built_in()
class LogLikelihoods(Emission):
    """The observations are themselves log-likelihoods, shape (steps, states).

    Named columns are read by the model's states. An entry may be -inf.
    A row of zeros, or None, is a missing observation.

    Parameters
    ----------
    n_states : int
    """

    def __init__(self, n_states: int) -> None:
        self.n_states = checks.whole_number(n_states, "n_states")
        self._states = Labels("state", n_states)

    def _over(self, states: Labels) -> "LogLikelihoods":
        if not states.named and not self._states.named:
            return self
        named = copy(self)
        named._states = states
        return named

    def prepare(self, observations: Observations) -> Floats:
        given: Any = observations
        name = "log-likelihoods"
        if type(given) is np.ndarray and given.dtype.kind == "f":
            logs = checks.numbers(given, name, copy=None)
        elif hasattr(given, "reindex") and given.ndim == 2:
            logs = inputs.array(given, [None, self._states], name)
        elif columns := table_columns(given):
            logs = inputs.array(columns, [self._states], name).T.copy()
        else:
            rows, axis = steps_of(given), [self._states]
            if type(rows) is list:
                rows = [np.zeros(self.n_states) if row is None else inputs.arranged(row, axis, name) for row in rows]
            logs = checks.numbers(rows, name, copy=None)
        if logs.ndim != 2 or logs.shape[1] != self.n_states:
            raise InputError(f"log-likelihoods must have shape (steps, {self.n_states}), not {logs.shape}")
        if logs.size and not logs.flat[logs.argmax()] < np.inf:
            step, state = np.argwhere(~(logs < np.inf))[0]
            raise InputError(f"step {step}: the log-likelihood of state {state} is {logs[step, state]}")
        return logs

    def log_likelihoods(self, observations: Array) -> Floats:
        return observations

    def __repr__(self) -> str:
        return "LogLikelihoods()"
