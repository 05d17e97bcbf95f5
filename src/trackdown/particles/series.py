"""A whole series through a particle filter: reading its steps, and what comes back."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from trackdown.core.arrays import Array, Floats
from trackdown.core.display.notebook import Tabular, frame
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.hmm.reading.containers import Observations, is_collection, is_missing, steps_of, table_columns
from trackdown.hmm.reading.rows import Rows, indexes_of
from trackdown.hmm.reading.sequences import sequence_bounds
from trackdown.particles.particle_set import ParticleSet

if TYPE_CHECKING:
    from pandas import DataFrame

_Filter = TypeVar("_Filter", bound=ParticleSet)


@dataclass(frozen=True, eq=False, repr=False)
class _Series(Tabular, Generic[_Filter]):
    effective_sizes: Floats
    final: _Filter
    paths: Array | None
    log_likelihood: float
    recoveries: int
    _rows: Rows

    def _frame(self, columns: list[tuple[Hashable, Floats]]) -> "DataFrame":
        table = frame(dict(columns), range(len(self.effective_sizes)), "step")
        table.insert(len(columns), "effective_size", self.effective_sizes, allow_duplicates=True)
        return table.set_axis(self._rows.index())

    def __repr__(self) -> str:
        parts = [counted(len(self.effective_sizes), "step"), counted(self.final.count, "particle")]
        if self.paths is not None:
            parts.append(counted(len(self.paths), "path"))
        parts.append(f"log_likelihood={self.log_likelihood:.6g}")
        if self.recoveries:
            parts.append(f"recoveries={self.recoveries}")
        return f"{type(self).__name__}({', '.join(parts)})"


@dataclass(frozen=True, eq=False, repr=False)
class ParticleMoments(_Series[_Filter]):
    """The state's mean and variance at each step, from `BootstrapFilter.filter` or `BootstrapFilter.smooth`.

    Attributes
    ----------
    means, variances : (steps, ...) array
        Of each of a particle's components.
    paths : (paths, steps, ...) array or None
        After smoothing, the draws of the whole path that those are taken from.
    effective_sizes : (steps,) array
        The filter's, after each observation. Where one is small, that step's answers rest on few particles.
    log_likelihood : float
        The log of an unbiased estimate of the likelihood; -inf after a recovery.
    recoveries : int
        How often all weights vanished.
    final : BootstrapFilter
        The filter at the last step, which can go on from there.
    """

    means: Floats
    variances: Floats

    def to_frame(self) -> "DataFrame":
        """The columns `mean`, `variance` and `effective_size`, or ``mean[0]`` and so on, by the observations' index."""
        columns: list[tuple[Hashable, Floats]] = []
        for name, values in ("mean", self.means), ("variance", self.variances):
            for place in np.ndindex(values.shape[1:]):
                columns.append((f"{name}{list(place) or ''}", values[:, *place]))
        return self._frame(columns)


@dataclass(frozen=True, eq=False, repr=False)
class ParticleBeliefs(_Series[_Filter]):
    """The belief at each step, from a filter over an HMM. ``result["rain"]`` is one state's column.

    Attributes
    ----------
    beliefs : (steps, states) array
        That of a `JointFilter` is (steps, targets, states).
    states : Labels
    paths : (paths, steps) array of int, or None
        After smoothing, the draws of the whole path that the beliefs are taken from.
    effective_sizes, log_likelihood, recoveries, final
        As for `ParticleMoments`.
    """

    beliefs: Floats
    states: Labels

    def to_frame(self) -> "DataFrame":
        """A column for each state, or each (target, state), and `effective_size`, by the observations' index."""
        names: list[Hashable] = list(self.states)
        if self.beliefs.ndim == 3:
            names = [(target, state) for target in range(self.beliefs.shape[1]) for state in names]
        return self._frame(list(zip(names, self.beliefs.reshape(len(self.beliefs), -1).T, strict=True)))

    def __getitem__(self, state: Hashable) -> Floats:
        return self.beliefs[..., self.states.index(state)]


def outcome(final: ParticleSet, effective_sizes: list[float], rows: Rows, paths: Array | None = None) -> dict[str, Any]:
    """The fields that all results share."""
    return {
        "effective_sizes": np.array(effective_sizes),
        "final": final,
        "paths": paths,
        "log_likelihood": final.log_likelihood,
        "recoveries": final.recoveries,
        "_rows": rows,
    }


def read_steps(observations: Observations) -> tuple[Any, Rows]:
    """Each step's observation, and their index. A table's row is a dict by the columns' names."""
    if columns := table_columns(observations):
        steps = [dict(zip(columns, row, strict=True)) for row in zip(*map(steps_of, columns.values()), strict=True)]
    else:
        steps = steps_of(observations)
    return steps, Rows(sequence_bounds(None, len(steps)), indexes=indexes_of([observations]))


def is_blank(observation: Any) -> bool:
    """Whether it is missing, or has entries and all of those are. An empty list may mean that nothing was detected."""
    if isinstance(observation, np.ndarray) and not np.ma.is_masked(observation) and observation.dtype.kind in "iubf":
        return observation.size > 0 and bool(np.isnan(observation).all())
    if isinstance(observation, Mapping):
        observation = list(observation.values())
    elif hasattr(observation, "__array__") and is_collection(observation):
        observation = np.asanyarray(observation).tolist()
    if isinstance(observation, list | tuple):
        return len(observation) > 0 and all(map(is_blank, observation))
    return is_missing(observation)


def check_unbroken(running: ParticleSet) -> None:
    """No path leads through a step at which the filter began again."""
    if running.recoveries:
        raise InputError(
            f"step {running.step}: none of the {running.count} particles fits the observation, so there is no path to "
            "smooth; use more particles, or a model that allows for such a reading"
        )
