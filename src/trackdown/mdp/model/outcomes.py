"""A model as simulation sees it: p(s', r | s, a), with each outcome's own reward."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Bools, Floats, Ints, Sparse
from trackdown.core.errors import InputError
from trackdown.core.numerics.sampling import RowSampler, over_entries
from trackdown.mdp.model.arrays import are_bounds, are_within
from trackdown.mdp.model.pairs import Pairs, mean_rewards, read_only

# What files call each field of `Outcomes`.
_STORED = {
    "starts": "starts",
    "chances": "probabilities",
    "successors": "successors",
    "rewards": "rewards",
    "ends": "ends",
}


@dataclass(frozen=True, eq=False)
class Outcomes:
    """p(s', r | s, a): pair k has the outcomes `starts[k]:starts[k + 1]`. Some of them end the process."""

    starts: Ints
    probabilities: Floats
    successors: Ints
    rewards: Floats
    ends: Bools

    @classmethod
    def of(cls, matrix: Sparse, rewards: Floats, ends: Bools | None = None) -> "Outcomes":
        """Read-only outcomes, one for each entry that a checked (pairs, states) matrix stores."""
        return cls(
            starts=read_only(matrix.indptr, np.intp),
            probabilities=read_only(matrix.data),
            successors=read_only(matrix.indices, np.intp),
            rewards=read_only(rewards),
            ends=read_only(np.zeros(len(rewards)) if ends is None else ends, np.bool_),
        )

    def contents(self) -> dict[str, Array]:
        """The fields, as a file holds them."""
        return {stored: getattr(self, name) for stored, name in _STORED.items()}

    @classmethod
    def from_contents(cls, contents: dict[str, Array]) -> "Outcomes":
        """The reverse of `contents`. Nothing is checked yet."""
        return cls(**{_STORED.get(stored, stored): array for stored, array in contents.items()})

    @cached_property
    def sampler(self) -> RowSampler:
        """Draws an outcome for each pair."""
        return over_entries(self.probabilities, self.starts)

    def mean_rewards(self) -> tuple[Floats, Floats]:
        """The expected reward of each pair, and how far rounding can have moved it."""
        size = len(self.probabilities)
        mixer = sparse.csr_array((self.probabilities, np.arange(size), self.starts), (len(self.starts) - 1, size))
        return mean_rewards(mixer, self.rewards)

    def as_pairs(self, firsts: Ints, terminal_pairs: Bools) -> Pairs:
        """The rows for solvers, as yet without rewards. Outcomes that lead to the same state become one."""
        n_pairs = len(terminal_pairs)
        going_on = np.where(self.ends, 0.0, self.probabilities)
        matrix = sparse.csr_array((going_on, self.successors.copy(), self.starts.copy()), (n_pairs, len(firsts) - 1))
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        merged = int((np.diff(self.starts) - np.diff(matrix.indptr)).max())

        ending = np.flatnonzero(self.ends)
        owners = np.searchsorted(self.starts, ending, "right") - 1
        endings = np.where(terminal_pairs, 1.0, np.bincount(owners, self.probabilities[ending], n_pairs))
        return Pairs.of(firsts, np.zeros(n_pairs), matrix, endings if endings.any() else None, merged=merged)


def check_layout(
    n_states: int, n_actions: int, firsts: Ints, chosen: Ints, outcomes: Outcomes, terminal_values: Floats
) -> None:
    """Refuse pairs and outcomes that do not fit together, as a file or an environment may hold them."""
    size = len(outcomes.probabilities)
    parts = outcomes.probabilities, outcomes.successors, outcomes.rewards, outcomes.ends
    fits = (
        n_states > 0
        and terminal_values.shape == (n_states,)
        and all(part.dtype.kind == "i" for part in (firsts, chosen, outcomes.starts, outcomes.successors))
        and all(part.shape == (size,) for part in parts)
        and chosen.ndim == 1
        and outcomes.ends.dtype == np.bool_
        and are_bounds(firsts, n_states, len(chosen), least=1)
        and are_bounds(outcomes.starts, len(chosen), size)
        and are_within(chosen, -1, n_actions)
        and (np.repeat(np.diff(firsts), np.diff(firsts))[chosen < 0] == 1).all()
        and not np.diff(outcomes.starts)[chosen < 0].any()
    )
    if not fits:
        raise InputError("the model's states, actions and outcomes do not fit together")
    if not are_within(outcomes.successors, 0, n_states):
        raise InputError(f"an outcome leads to a state that is not among 0 to {n_states - 1}")
