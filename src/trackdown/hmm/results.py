"""What inference returns."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks
from trackdown.hmm.reading.containers import Observations, as_sequences, is_missing, joined


@dataclass(frozen=True, eq=False)
class Posterior:
    """A distribution over states for each step. ``posterior["rain"]`` is one state's column."""

    beliefs: Floats
    log_likelihoods: Floats
    states: Labels

    @property
    def log_likelihood(self) -> float:
        """The sum of `log_likelihoods`, which has one entry a sequence."""
        return float(self.log_likelihoods.sum())

    def __getitem__(self, state: Hashable) -> Floats:
        return self.beliefs[:, self.states.index(state)]

    def __repr__(self) -> str:
        steps, states = self.beliefs.shape
        return f"Posterior({steps} steps x {states} states, log_likelihood={self.log_likelihood:.6f})"


@dataclass(frozen=True, eq=False)
class Decoding:
    """The likeliest `path` of state indices. `log_probabilities` has one entry a sequence."""

    path: Ints
    log_probabilities: Floats
    states: Labels

    @property
    def log_probability(self) -> float:
        """``log p(path, observations)``."""
        return float(self.log_probabilities.sum())

    @property
    def names(self) -> list[Hashable]:
        """The path by the states' names."""
        return [self.states[index] for index in self.path.tolist()]

    def aligned(self, observations: Observations) -> Array:
        """The observations that were decoded, as one array with a row for each step of `path`.

        A list of sequences is joined. A missing number is NaN, and a missing name is None.
        """
        sequences = as_sequences(observations)
        if sequences and len(sequences) == len(self.log_probabilities) != len(self.path):
            steps = joined(sequences)[0]
            observations = np.column_stack(list(steps.values())) if isinstance(steps, dict) else steps
        try:
            values = np.asarray(observations)
        except ValueError:
            raise InputError("give the observations that were decoded: one sequence, or a list of them") from None
        if np.ma.is_masked(observations):
            values = checks.numbers(observations, "observations")
        if values.ndim == 0:
            raise InputError("give the observations of one sensor, such as observations['heat']")
        if len(values) != len(self.path):
            raise InputError(f"there are {len(values)} observations, but the path has {len(self.path)} steps")
        if values.dtype == object and any(isinstance(value, str) for value in values):
            return np.fromiter((None if is_missing(value) else value for value in values), object)
        return values

    def __repr__(self) -> str:
        return f"Decoding({len(self.path)} steps, log_probability={self.log_probability:.6f})"


@dataclass(frozen=True, eq=False)
class Sample:
    """A draw from a model: the hidden `path` of state indices, and the `observations` along it."""

    path: Ints
    observations: Array

    def __repr__(self) -> str:
        return f"Sample({len(self.path)} steps)"
