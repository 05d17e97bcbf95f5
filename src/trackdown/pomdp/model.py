"""The partially observable Markov decision process."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from copy import copy
from functools import cached_property
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np

from trackdown.core.arrays import Floats, Ints, Matrix, Seed, Sparse, frozen
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.numerics.sampling import RowSampler
from trackdown.core.numerics.seeding import generator
from trackdown.core.reading import inputs
from trackdown.core.reading.inputs import TableLike, VectorLike
from trackdown.core.storage import archive
from trackdown.core.storage.files import PathLike
from trackdown.hmm import HMM, Categorical
from trackdown.mdp import MDP, Action, State, from_rules, never_ending
from trackdown.mdp.builders.rules import Law
from trackdown.mdp.model.tables import TablesLike
from trackdown.pomdp import beliefs as bayes
from trackdown.pomdp.emissions import Observation, emissions_by_rule, read_emissions, with_end_state
from trackdown.pomdp.rows import dense_rows

_FORMAT = "POMDP", 1
# Up to so many entries, a table is quicker to use dense.
_MOST_DENSE = 2**14


class RuleOptions(TypedDict, total=False):
    """What `POMDP.from_rules` hands on to `trackdown.mdp.from_rules`."""

    reward: Callable[[State, Action], float] | None
    state_reward: Callable[[State], float] | None
    terminal: Callable[[State], bool] | Iterable[Hashable] | None
    states: Iterable[Hashable]
    costs: bool
    max_states: int


class _ActionTables(NamedTuple):
    """One action's tables as the belief update reads them: (next states, states) and (observations, states)."""

    arrivals: Matrix
    likelihoods: Matrix


class POMDP:
    """An `MDP` whose state is hidden: after each action, the state arrived in emits an observation.

    It is checked when built, and does not change.

    Parameters
    ----------
    transitions : one (states, states) matrix an action, dense or sparse
        Every action is available in every state.
    emissions : one (states, observations) matrix for all actions, or one an action; dense or sparse
        The actions' matrices may also stand one above the other, as the attribute has them.
        Frames and mappings are read by their labels.
    rewards : (states,), (states, actions), or one (states, states) matrix an action
    discount
        From 0 to 1.
    start : a state, or (states,) probabilities
        The belief before the first action; uniform by default.
    costs
        Take `rewards` as costs to minimise. All values are then costs too.
    states, actions, observations : optional names

    Examples
    --------
    >>> coin = POMDP([[[1, 0], [0, 1]]], [[[0.8, 0.2], [0.4, 0.6]]], [[1], [0]], actions=["toss"], observations="HT")
    >>> coin.update(coin.start, "toss", "T")
    array([0.25, 0.75])
    """

    def __init__(
        self,
        transitions: TablesLike,
        emissions: TablesLike | TableLike,
        rewards: TablesLike | TableLike,
        discount: float = 0.95,
        *,
        start: Hashable | VectorLike = None,
        costs: bool = False,
        states: Iterable[Hashable] | None = None,
        actions: Iterable[Hashable] | None = None,
        observations: Iterable[Hashable] | None = None,
    ) -> None:
        mdp = MDP(transitions, rewards, discount, start=start, costs=costs, states=states, actions=actions)
        self._observe(mdp, emissions, observations)

    @classmethod
    def from_mdp(
        cls, mdp: MDP, emissions: TablesLike | TableLike, *, observations: Iterable[Hashable] | None = None
    ) -> "POMDP":
        """Hide the state of an MDP.

        Parameters
        ----------
        mdp
            Every action must be available in each state that is not terminal.
        emissions, observations
            As for `POMDP`.

        Returns
        -------
        POMDP
        """
        self = cls.__new__(cls)
        self._observe(mdp, emissions, observations)
        return self

    @classmethod
    def from_rules(
        cls,
        start: State | Mapping[State, float],
        actions: Iterable[Action],
        step: Callable[[State, Action], Law],
        observe: Callable[[Action, State], Mapping[Observation, float]],
        *,
        discount: float = 0.95,
        **options: Unpack[RuleOptions],
    ) -> "POMDP":
        """Build a model from rules over named states.

        Parameters
        ----------
        start, actions, step, discount, **options
            As for `trackdown.mdp.from_rules`.
        observe
            From an action and the state that it led to, to ``{observation: probability}``.

        Returns
        -------
        POMDP
            With states and observations in the order in which they were found.
        """
        mdp = from_rules(start, actions, step, discount=discount, **options)
        table, observations = emissions_by_rule(mdp, observe)
        return cls.from_mdp(mdp, table, observations=observations)

    def _observe(self, mdp: MDP, emissions: TablesLike | TableLike, names: Iterable[Hashable] | None) -> None:
        if not isinstance(mdp, MDP):
            raise InputError(f"only an MDP's state can be hidden, not a {type(mdp).__name__}'s")
        if not mdp.available[~mdp.terminal].all():
            raise InputError("in a POMDP every state has every action, since the agent cannot tell which it is in")
        table, self._observations = read_emissions(emissions, mdp, names)
        if mdp._pairs.can_end:
            table = with_end_state(table, mdp.n_states)
            self._observations = self._observations.and_one_more("end")
        self._mdp = never_ending(mdp)
        self._emissions = frozen(table)
        self._action_tables: dict[int, _ActionTables] = {}

    @property
    def mdp(self) -> MDP:
        """The process itself. One that can end gains a last state, "end", with an observation of its own."""
        return self._mdp

    @property
    def emissions(self) -> Sparse:
        """The probability of each observation, (actions * states, observations): one action's table above the next."""
        return copy(self._emissions)

    @property
    def states(self) -> Labels:
        """The states' names."""
        return self._mdp.states

    @property
    def actions(self) -> Labels:
        """The actions' names."""
        return self._mdp.actions

    @property
    def observations(self) -> Labels:
        """The observations' names."""
        return self._observations

    @property
    def n_states(self) -> int:
        """How many states there are."""
        return self._mdp.n_states

    @property
    def n_actions(self) -> int:
        """How many actions there are."""
        return self._mdp.n_actions

    @property
    def discount(self) -> float:
        """What a reward one step later is worth."""
        return self._mdp.discount

    @property
    def start(self) -> Floats:
        """The belief before the first action."""
        return self._mdp.start

    def update(self, belief: VectorLike, action: Hashable, observation: Hashable) -> Floats:
        """Follow a belief through one action and its observation, by Bayes' rule.

        Parameters
        ----------
        belief : (states,) probabilities, by position or by label
        action, observation
            By name.

        Returns
        -------
        (states,) array
            The next belief.

        Raises
        ------
        ImpossibleEvidenceError
            If the observation cannot follow.
        """
        beliefs = inputs.distribution(belief, self.states, "belief")[None]
        seen = np.array([self._observations.index(observation)])
        after: Floats = self._update(beliefs, self.actions.index(action), seen)[0]
        return after

    def step(self, state: Hashable, action: Hashable, rng: Seed = None) -> tuple[Hashable, Hashable, float]:
        """Draw what follows an action: the model as a simulator.

        Parameters
        ----------
        state, action
            By name.
        rng
            In a loop, pass one `Generator` to all calls.

        Returns
        -------
        next_state, observation
            By name.
        reward : float
            Or the cost, in a model of costs.
        """
        states = self.states
        arrived, seen, reward = self._step(states.index(state), self.actions.index(action), generator(rng))
        return states[arrived], self._observations[seen], float(reward)

    def _update(self, beliefs: Floats, action: int, observations: Ints) -> Floats:
        """`update` by index, for (n, states) beliefs with one observation each."""
        tables = self._tables_of(action)
        return bayes.update(beliefs, tables.arrivals, dense_rows(tables.likelihoods, observations))

    def _step(self, states: Any, actions: Any, rng: np.random.Generator) -> tuple[Any, Any, Any]:
        """`step` by index, for one state and action or for arrays of them."""
        draw: Any = RowSampler.draw if isinstance(states, np.ndarray) else RowSampler.draw_one
        outcomes = self._mdp._outcomes
        outcome = draw(outcomes.sampler, states * self.n_actions + actions, rng)
        arrived = outcomes.successors[outcome]
        seen = draw(self._emitter, actions * self.n_states + arrived, rng)
        return arrived, seen, outcomes.rewards[outcome]

    def hmm(self, action: Hashable) -> HMM:
        """The hidden Markov model of always taking one action.

        Parameters
        ----------
        action
            Its name, as for `update`.

        Returns
        -------
        HMM
            With this model's names, and with its `start` as the distribution at its first observation.
        """
        transition, emission = self._matrices_of(self.actions.index(action))
        sensor = Categorical(emission, symbols=self._observations.given())
        return HMM(self.start, transition, sensor, states=self.states.given())

    def save(self, path: PathLike) -> None:
        """Write the model to one versioned file, atomically and without pickle."""
        parts = {"mdp": self._mdp._contents(), "emissions": self._emissions, "observations": self._observations.given()}
        archive.save(path, *_FORMAT, parts)

    @classmethod
    def load(cls, path: PathLike) -> "POMDP":
        """Read what `save` wrote."""
        return archive.load(path, *_FORMAT, lambda mdp, **rest: cls.from_mdp(MDP._from_contents(**mdp), **rest))

    @property
    def _transitions(self) -> Sparse:
        """(states * actions, states), with the row ``state * actions + action``."""
        return self._mdp._pairs.matrix

    @property
    def _rewards(self) -> Floats:
        """(states, actions), to be maximised: costs are negated."""
        return self._mdp._pairs.rewards.reshape(self.n_states, -1)

    @cached_property
    def _emitter(self) -> RowSampler:
        return RowSampler(self._emissions)

    @cached_property
    def _fingerprint(self) -> str:
        tables = self._transitions.sorted_indices(), self._emissions, self._rewards.reshape(1, -1), self.start[None]
        return archive.fingerprint(f"{self.discount:.9g}", *tables)

    def _matrices_of(self, action: int) -> tuple[Sparse, Sparse]:
        n = self.n_states
        return self._transitions[action :: self.n_actions], self._emissions[action * n : (action + 1) * n]

    def _tables_of(self, action: int) -> _ActionTables:
        if action not in self._action_tables:
            self._action_tables[action] = _ActionTables(*map(_transposed, self._matrices_of(action)))
        return self._action_tables[action]

    def __repr__(self) -> str:
        sizes = f"{self.n_states} states, {self.n_actions} actions, {len(self._observations)} observations"
        return f"POMDP({sizes}, discount={self.discount:g})"


def _transposed(matrix: Sparse) -> Matrix:
    size = matrix.shape[0] * matrix.shape[1]
    return matrix.T.toarray(order="C") if size <= max(_MOST_DENSE, 3 * matrix.nnz) else matrix.T.tocsr()
