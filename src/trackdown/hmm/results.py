"""What inference returns."""

from collections.abc import Hashable
from dataclasses import dataclass

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.labels import Labels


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

    def __repr__(self) -> str:
        return f"Decoding({len(self.path)} steps, log_probability={self.log_probability:.6f})"


@dataclass(frozen=True, eq=False)
class Sample:
    """A draw from a model: the hidden `path` of state indices, and the `observations` along it."""

    path: Ints
    observations: Array

    def __repr__(self) -> str:
        return f"Sample({len(self.path)} steps)"
