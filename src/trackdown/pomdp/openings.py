"""What the agent sees before its first action: the state variables that are observed (Ong, Png, Hsu and Lee 2009).

With x for those and y for the rest, the start is worth the sum over x of P(x) V(b(y | x)). That can be more than V(b).
"""

from collections.abc import Hashable
from functools import cached_property

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Floats, Ints, Sparse, frozen
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.pomdp.factored.variables import Combinations, Space, combinations
from trackdown.pomdp.rows import by_group


class Openings:
    """The things that the agent can see before its first action, each with the belief that follows.

    `POMDP.openings` has them. There is just one, unless an observed state variable can start with several values.

    Attributes
    ----------
    probabilities : (openings,) array
    """

    def __init__(self, start: Floats, states: Labels, observations: Labels) -> None:
        self._start, self._states = start, states
        self._held = np.flatnonzero(start)
        self._seen = Space([])
        codes = np.zeros_like(self._held)
        if (named := combinations(states)) and (sensed := combinations(observations)):
            shown = {each.name for each in sensed.space.variables}
            self._seen = Space(each for each in named.space.variables if each.name in shown)
            codes += named.space.recode(self._held, self._seen)
        self._codes, self._of_held = np.unique(codes, return_inverse=True)
        shares = np.bincount(self._of_held, start[self._held])
        self.probabilities: Floats = frozen(shares / shares.sum())

    @cached_property
    def names(self) -> Labels:
        """The values of the observed variables, in a tuple unless there is just one. Without any it is empty."""
        combined = Combinations(self._seen)
        return Labels("opening", len(self), [combined[code] for code in self._codes.tolist()])

    def belief(self, seen: Hashable) -> Floats:
        """The belief before the first action.

        Parameters
        ----------
        seen
            One of `names`.

        Returns
        -------
        (states,) array
        """
        beliefs: Floats = self._beliefs(np.array([self.names.index(seen)]))[0]
        return beliefs

    def seen_in(self, state: Hashable) -> Hashable:
        """What an agent sees if it starts in a state.

        Parameters
        ----------
        state
            By name. It must be possible at the start.

        Returns
        -------
        name
            One of `names`.
        """
        index = self._states.index(state)
        if not self._start[index]:
            raise InputError(f"{self._states.describe(index)} is not possible at the start")
        name: Hashable = self.names[self._of(np.array([index]))[0]]
        return name

    def _index(self, seen: Hashable) -> int:
        """Of a name. None stands for the only one."""
        if seen is None and len(self) > 1:
            raise InputError(f"the first action depends on what is seen at the start; give one of {self.names}")
        return 0 if seen is None else self.names.index(seen)

    def _of(self, states: Ints) -> Ints:
        """The opening of each of some states that the start holds."""
        return self._of_held[np.searchsorted(self._held, states)]

    def _belief_in(self, state: int) -> Floats:
        """That of an agent that starts in a state."""
        belief: Floats = self._beliefs(self._of(np.array([state])))[0]
        return belief

    def _beliefs(self, openings: Ints) -> Floats:
        """A new (len(openings), states) array."""
        if len(self) == 1:
            return np.tile(self._start, (len(openings), 1))
        beliefs = np.zeros((len(openings), len(self._start)))
        beliefs[:, self._held] = (self._of_held == openings[:, None]) * self._start[self._held]
        return np.asarray(beliefs / self.probabilities[openings, None])

    @cached_property
    def _parts(self) -> Sparse:
        """(openings, states): each one's belief, times its probability."""
        return sparse.csr_array((self._start[self._held], (self._of_held, self._held)), (len(self), len(self._start)))

    @cached_property
    def _members(self) -> list[Ints]:
        """The states of each, in order."""
        return by_group(self._held, self._of_held)

    def __len__(self) -> int:
        return len(self._codes)

    def __repr__(self) -> str:
        return f"Openings({self.names})"
