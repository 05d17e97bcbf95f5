"""The partially observable Markov decision process."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from trackdown.core import checks
from trackdown.core.arrays import Floats, Sparse, frozen
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.hmm import HMM, Categorical
from trackdown.mdp import MDP, from_rules


class POMDP:
    """An `MDP` whose state is hidden: after each action, the state arrived in emits an observation.

    Parameters
    ----------
    transitions, rewards, discount
        As for `MDP`. Every action is available in every state.
    emissions : one (states, observations) matrix an action, dense or sparse
    start : (states,)
        The belief before the first action; uniform by default.

    Attributes
    ----------
    mdp
        The process itself, with its discount, start and names.
    emissions : (actions * states, observations), sparse
    """

    def __init__(
        self,
        transitions: Any,
        emissions: Any,
        rewards: Any,
        discount: float = 0.95,
        *,
        start: Any = None,
        costs: bool = False,
        states: Iterable[Hashable] | None = None,
        actions: Iterable[Hashable] | None = None,
        observations: Iterable[Hashable] | None = None,
    ) -> None:
        mdp = MDP(transitions, rewards, discount, start=start, costs=costs, states=states, actions=actions)
        self._observe(mdp, emissions, observations)

    @classmethod
    def from_mdp(cls, mdp: MDP, emissions: Any, *, observations: Iterable[Hashable] | None = None) -> "POMDP":
        """Hide the state of a model."""
        self = cls.__new__(cls)
        self._observe(mdp, emissions, observations)
        return self

    @classmethod
    def from_rules(
        cls,
        start: Any,
        actions: Iterable[Hashable],
        step: Callable[[Any, Any], Any],
        observe: Callable[[Any, Any], Mapping[Hashable, float]],
        *,
        discount: float = 0.95,
        **options: Any,
    ) -> "POMDP":
        """As `trackdown.mdp.from_rules`, with ``observe(action, next state) -> {observation: chance}``."""
        mdp, numbers = from_rules(start, actions, step, discount=discount, **options), dict[Hashable, int]()
        laws = [observe(action, state) for action in mdp.actions for state in mdp.states]
        columns = [numbers.setdefault(name, len(numbers)) for law in laws for name in law]
        entries = checks.numbers([chance for law in laws for chance in law.values()], "observations' chances")
        table = sparse.csr_array((entries, columns, np.cumsum([0, *map(len, laws)])), (len(laws), len(numbers)))
        return cls.from_mdp(
            mdp,
            [table[first : first + mdp.n_states] for first in range(0, len(laws), mdp.n_states)],
            observations=numbers,
        )

    def _observe(self, mdp: MDP, emissions: Any, names: Iterable[Hashable] | None) -> None:
        if mdp.pairs.leaky or len(mdp.pair_actions) != mdp.n_states * mdp.n_actions:
            raise InputError("in a POMDP every state has every action; let a final state lead to itself, for no reward")
        tables = (
            [] if sparse.issparse(emissions) else [checks.matrix(each, "each action's emissions") for each in emissions]
        )
        if len(tables) != mdp.n_actions or {each.shape for each in tables} != {(mdp.n_states, tables[0].shape[1])}:
            raise InputError(f"emissions must be {mdp.n_actions} matrices, one an action, of {mdp.n_states} rows each")
        self.mdp, self.emissions = (
            mdp,
            sparse.csr_array(sparse.vstack([sparse.csr_array(each) for each in tables], format="csr")),
        )
        checks.normalise_rows(
            self.emissions,
            lambda row: f"the observations' row of {mdp.describe(row % mdp.n_states, row // mdp.n_states)}",
        )
        self.observations = Labels("observation", frozen(self.emissions).shape[1], names)

    def _hmm(self, action: int) -> HMM:
        if action not in self._hmms:
            n = self.mdp.n_states
            emission = Categorical(self.emissions[action * n : (action + 1) * n])
            self._hmms[action] = HMM(self.mdp.start, self.mdp.pairs.matrix[action :: self.mdp.n_actions], emission)
        return self._hmms[action]

    @cached_property
    def _hmms(self) -> dict[int, HMM]:
        return {}

    @cached_property
    def moves(self) -> Sparse:
        """The transitions, (states * actions, states): row ``state * actions + action``."""
        return self.mdp.pairs.matrix

    def update(self, belief: ArrayLike, action: Hashable, observation: Hashable) -> Floats:
        """The belief after an action and its observation, both by name. An impossible one is an error."""
        follower = self._hmm(self.mdp.actions.index(action)).online(belief)
        follower.predict()
        return follower.update(self.observations.index(observation))

    def __repr__(self) -> str:
        sizes = f"{self.mdp.n_states} states, {self.mdp.n_actions} actions, {len(self.observations)} observations"
        return f"POMDP({sizes}, discount={self.mdp.discount:g})"
