"""The partially observable Markov decision process."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Floats, Sparse, frozen
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.numerics.sampling import RowSampler
from trackdown.core.reading import checks, inputs
from trackdown.core.storage import archive
from trackdown.core.storage.files import PathLike
from trackdown.hmm import HMM, Categorical
from trackdown.mdp import MDP, from_rules, never_ending

_FORMAT = "POMDP", 1


class POMDP:
    """An `MDP` whose state is hidden: after each action, the state arrived in emits an observation.

    Parameters
    ----------
    transitions, rewards, discount
        As for `MDP`. Every action is available in every state.
    emissions : one (states, observations) matrix an action, dense or sparse
        Or all of them in one, as the attribute has them. Frames and mappings are read by their labels.
    start : (states,)
        The belief before the first action; uniform by default.

    Attributes
    ----------
    mdp
        The process itself. One that can end gains a last state, "end", with an observation of its own.
    states, actions, observations
        The names.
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
        mdp = from_rules(start, actions, step, discount=discount, **options)
        laws = [observe(action, state) for action in mdp.actions for state in mdp.states]
        if not all(hasattr(law, "items") for law in laws):
            raise InputError("observe(action, next state) must return a mapping from observations to chances")
        numbers: dict[Hashable, int] = {}
        columns = [numbers.setdefault(name, len(numbers)) for law in laws for name, _ in law.items()]
        entries = checks.numbers([chance for law in laws for _, chance in law.items()], "observations' chances")
        table = sparse.csr_array((entries, columns, np.cumsum([0, *map(len, laws)])), (len(laws), len(numbers)))
        return cls.from_mdp(mdp, table, observations=numbers)

    def _observe(self, mdp: MDP, emissions: Any, names: Iterable[Hashable] | None) -> None:
        if not isinstance(mdp, MDP):
            raise InputError(f"only an MDP's state can be hidden, not a {type(mdp).__name__}'s")
        if not mdp.available[~mdp.terminal].all():
            raise InputError("in a POMDP every state has every action, since the agent cannot tell which it is in")
        n = mdp.n_states
        whole = sparse.issparse(emissions) or getattr(emissions, "ndim", 0) == 2
        names = inputs.agreed_names("observation", names, inputs.names_on(emissions, 1 if whole else 2))
        named = None if names is None else Labels("observation", len(names := list(names)), names)
        table = _stacked(emissions, whole, mdp, named)
        checks.normalise_rows(table, lambda row: f"the observations' row of {mdp._describe(row % n, row // n)}")
        self.observations = Labels("observation", table.shape[1], named)
        if mdp._pairs.can_end:
            parts = (table[first : first + n] for first in range(0, table.shape[0], n))
            ending = sparse.csr_array(np.ones((1, 1)))
            table = sparse.vstack([sparse.block_diag([part, ending], format="csr") for part in parts], format="csr")
            self.observations = self.observations.and_one_more("end")
        self.mdp, self.emissions = never_ending(mdp), frozen(table)
        self.states, self.actions = self.mdp.states, mdp.actions

    @property
    def n_states(self) -> int:
        """How many states there are."""
        return self.mdp.n_states

    @property
    def n_actions(self) -> int:
        """How many actions there are."""
        return self.mdp.n_actions

    @property
    def discount(self) -> float:
        """What a reward one step later is worth."""
        return self.mdp.discount

    @property
    def start(self) -> Floats:
        """The belief before the first action."""
        return self.mdp.start

    @cached_property
    def emitter(self) -> RowSampler:
        """Draws observations from the rows of `emissions`."""
        return RowSampler(self.emissions)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the tables, the start and the discount."""
        tables = self.moves.sorted_indices(), self.emissions, self.mdp._pairs.rewards[None], self.start[None]
        return archive.fingerprint(f"{self.discount:.9g}", *tables)

    def save(self, path: PathLike) -> None:
        """Write the model to one versioned file, atomically and without pickle."""
        parts = {"mdp": self.mdp._contents(), "emissions": self.emissions, "observations": self.observations.given()}
        archive.save(path, *_FORMAT, parts)

    @classmethod
    def load(cls, path: PathLike) -> "POMDP":
        """Read what `save` wrote."""
        return archive.load(path, *_FORMAT, lambda mdp, **rest: cls.from_mdp(MDP._from_contents(**mdp), **rest))

    def hmm(self, action: int) -> HMM:
        """The hidden chain of always taking one action, given by its index."""
        if action not in self._hmms:
            Labels("action", self.n_actions).index(action)
            n = self.mdp.n_states
            emission = Categorical(self.emissions[action * n : (action + 1) * n])
            self._hmms[action] = HMM(self.mdp.start, self.mdp._pairs.matrix[action :: self.mdp.n_actions], emission)
        return self._hmms[action]

    @cached_property
    def _hmms(self) -> dict[int, HMM]:
        return {}

    @cached_property
    def moves(self) -> Sparse:
        """The transitions, (states * actions, states): row ``state * actions + action``."""
        return self.mdp._pairs.matrix

    def update(self, belief: inputs.VectorLike, action: Hashable, observation: Hashable) -> Floats:
        """The belief after an action and its observation, both by name. An impossible one is an error."""
        follower = self.hmm(self.mdp.actions.index(action)).online(inputs.distribution(belief, self.states, "belief"))
        follower.predict()
        return follower.update(self.observations.index(observation))

    def __repr__(self) -> str:
        sizes = f"{self.n_states} states, {self.n_actions} actions, {len(self.observations)} observations"
        return f"POMDP({sizes}, discount={self.discount:g})"


def _stacked(emissions: Any, whole: bool, mdp: MDP, observations: Labels | None) -> Sparse:
    """A copy of the actions' emissions, one above the other."""
    n, width = mdp.n_states, mdp.n_actions
    if whole:
        rows = n * width
        if width > 1 and inputs.names_on(emissions) is not None:
            raise InputError("emissions with labelled rows must come as one table an action, in a list or a mapping")
        tables = [inputs.table(emissions, mdp.states if width == 1 else None, observations, "emissions", fill=0.0)]
    else:
        rows = n
        by_action = inputs.arranged(emissions, [mdp.actions, mdp.states, observations], "emissions", fill=0.0)
        if isinstance(by_action, str) or not isinstance(by_action, Iterable):
            raise InputError(f"emissions must be {width} matrices, one an action, not {emissions!r}")
        tables = [checks.matrix(each, "each action's emissions") for each in by_action]
    if len(tables) * rows != n * width or {each.shape for each in tables} != {(rows, tables[0].shape[1])}:
        raise InputError(f"emissions must be {width} matrices, one an action, of {n} rows each")
    return sparse.csr_array(sparse.vstack([sparse.csr_array(each) for each in tables], format="csr"))
