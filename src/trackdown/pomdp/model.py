"""The partially observable Markov decision process."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from copy import copy
from functools import cached_property
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Bools, Floats, Ints, Matrix, Seed, Sparse, frozen
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.numerics.sampling import RowSampler
from trackdown.core.numerics.seeding import generator
from trackdown.core.reading import inputs
from trackdown.core.reading.inputs import SubsetLike, TableLike, VectorLike
from trackdown.core.storage import archive
from trackdown.core.storage.files import PathLike
from trackdown.hmm import HMM, Categorical
from trackdown.mdp import END, MDP, Action, State, from_rules, never_ending
from trackdown.mdp.builders.rules import Law
from trackdown.mdp.model.tables import TablesLike
from trackdown.pomdp import beliefs as bayes
from trackdown.pomdp.emissions import Observation, emissions_by_rule, read_emissions, with_end_state
from trackdown.pomdp.factored.variables import restored, stored
from trackdown.pomdp.openings import Openings
from trackdown.pomdp.rows import dense_rows
from trackdown.pomdp.situations import find_situations
from trackdown.pomdp.stored import stored_emissions, stored_mdp

__all__ = ["END", "POMDP"]

_FORMAT = "POMDP", 2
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
    emissions : one (states, observations) matrix for all actions, or one an action; dense or sparse
        The actions' matrices may also stand one above the other, as the attribute has them.
        Frames and mappings are read by their labels.
    rewards : (states,), (states, actions), or one (states, states) matrix an action
    discount
        From 0 to 1.
    start : a state, or (states,) probabilities
        The belief before the first action. By default it is uniform over the states that are not terminal.
    terminal
        The states where an episode ends, as for `MDP`. The model then gains a last state and observation, "end".
    available : (states, actions) booleans, optional
        The actions of each state. The agent must be able to tell which it has: two states that differ in theirs are
        refused if the start, the actions and the observations can leave both possible.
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
        terminal: SubsetLike = (),
        available: TableLike | None = None,
        costs: bool = False,
        states: Iterable[Hashable] | None = None,
        actions: Iterable[Hashable] | None = None,
        observations: Iterable[Hashable] | None = None,
    ) -> None:
        mdp = MDP(
            transitions,
            rewards,
            discount,
            start=start,
            terminal=terminal,
            available=available,
            costs=costs,
            states=states,
            actions=actions,
        )
        self._observe(mdp, emissions, observations)

    @classmethod
    def from_mdp(
        cls, mdp: MDP, emissions: TablesLike | TableLike, *, observations: Iterable[Hashable] | None = None
    ) -> "POMDP":
        """Hide the state of an MDP.

        Parameters
        ----------
        mdp
            Its terminal states and available actions count as for `POMDP`.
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
        actions: Iterable[Action] | Callable[[State], Iterable[Action]],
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
            As for `trackdown.mdp.from_rules`. `actions` may be a function of what the agent can tell of the state.
            An episode ends where `step` gives `END` for the next state, or in a state that is `terminal`.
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
        if not mdp.n_actions:
            raise InputError("the model has no action, since every state that it can start in is terminal")
        table, observations = read_emissions(emissions, mdp, names)
        terminal = np.zeros(mdp.n_states, np.bool_)
        if mdp._pairs.can_end:
            terminal = np.append(mdp.terminal, True)
            table = with_end_state(table, mdp.n_states)
            observations = observations.and_one_more("end")
        self._adopt(never_ending(mdp), table, observations, terminal)

    def _adopt(self, mdp: MDP, table: Sparse, observations: Labels, terminal: Bools) -> None:
        """Take over an MDP that never ends, and checked emissions."""
        self._mdp, self._observations = mdp, observations
        self._emissions = frozen(table)
        self._action_tables: dict[int, _ActionTables] = {}
        self._terminal = frozen(terminal)
        # Whether some state lacks some action.
        self._restricted = len(self._mdp._pair_actions) < self.n_states * self.n_actions
        self._situations = find_situations(self)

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

    @cached_property
    def openings(self) -> Openings:
        """What the agent can see before its first action, and what it then believes."""
        return Openings(self.start, self.states, self._observations)

    @property
    def terminal(self) -> Bools:
        """Where an episode is over, (states,): the terminal states, and "end", which follows them."""
        return self._terminal

    def available_actions(self, belief: VectorLike) -> list[Hashable]:
        """The actions that can be taken at a belief: those of every state that it holds.

        Parameters
        ----------
        belief : (states,) probabilities, by position or by label

        Returns
        -------
        list
            Their names, in the order of `actions`. It is never empty at a belief that `start` leads to.
        """
        return [self.actions[action] for action in np.flatnonzero(self._offered(self._belief(belief)))]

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
        InputError
            If the belief does not offer the action.
        """
        before, taken = self._belief(belief), self.actions.index(action)
        if self._restricted:
            self._pairs_of(np.flatnonzero(before), taken)
        seen = np.array([self._observations.index(observation)])
        after: Floats = self._update(before[None], taken, seen)[0]
        return after

    def step(self, state: Hashable, action: Hashable, rng: Seed = None) -> tuple[Hashable, Hashable, float]:
        """Draw what follows an action: the model as a simulator.

        Parameters
        ----------
        state, action
            By name. The action must be available.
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

    def _belief(self, given: Any) -> Floats:
        """A checked belief. One by position may leave out the state "end", which the user did not list."""
        by_position = isinstance(given, list | tuple | np.ndarray) and getattr(given, "ndim", 1) == 1
        if self._terminal[-1] and by_position and len(given) == self.n_states - 1:
            return np.append(inputs.distribution(given, Labels("state", len(given)), "belief"), 0.0)
        return inputs.distribution(given, self.states, "belief")

    def _offered(self, belief: Floats) -> Bools:
        """`available_actions` as a mask, (actions,)."""
        if not self._restricted:
            return np.ones(self.n_actions, np.bool_)
        return np.asarray(self._mdp.available[belief > 0].all(axis=0))

    def _pairs_of(self, states: Any, actions: Any) -> Any:
        """The MDP's numbers for pairs of a state and an action. An action that is not available is refused."""
        rows = states * self.n_actions + actions
        if not self._restricted:
            return rows
        pairs = self._pair_numbers[rows]
        if (pairs < 0).any():
            self._mdp._pair(*divmod(int(np.ravel(rows)[pairs.argmin()]), self.n_actions))
        return pairs

    def _update(self, beliefs: Floats, action: int, observations: Ints) -> Floats:
        """`update` by index, for (n, states) beliefs with one observation each."""
        tables = self._tables_of(action)
        return bayes.update(beliefs, tables.arrivals, dense_rows(tables.likelihoods, observations))

    def _step(self, states: Any, actions: Any, rng: np.random.Generator) -> tuple[Any, Any, Any]:
        """`step` by index, for one state and action or for arrays of them."""
        draw: Any = RowSampler.draw if isinstance(states, np.ndarray) else RowSampler.draw_one
        outcomes = self._mdp._outcomes
        outcome = draw(outcomes.sampler, self._pairs_of(states, actions), rng)
        arrived = outcomes.successors[outcome]
        seen = draw(self._emitter, actions * self.n_states + arrived, rng)
        return arrived, seen, outcomes.rewards[outcome]

    def hmm(self, action: Hashable) -> HMM:
        """The hidden Markov model of always taking one action.

        Parameters
        ----------
        action
            Its name, as for `update`. Every state must have it.

        Returns
        -------
        HMM
            With this model's names, and with its `start` as the distribution at its first observation.
        """
        taken = self.actions.index(action)
        self._pairs_of(np.arange(self.n_states), taken)
        transition, emission = self._matrices_of(taken)
        sensor = Categorical(emission, symbols=self._observations.given())
        return HMM(self.start, transition, sensor, states=self.states.given())

    def save(self, path: PathLike) -> None:
        """Write the model to one versioned file, atomically and without pickle."""
        parts = {"mdp": self._mdp._contents(stored), "emissions": self._emissions}
        parts |= {"observations": stored(self._observations)}
        archive.save(path, *_FORMAT, parts | {"terminal": self._terminal})

    @classmethod
    def load(cls, path: PathLike) -> "POMDP":
        """Read what `save` wrote."""

        def build(mdp: dict[str, Any], emissions: Sparse, observations: Any, terminal: SubsetLike) -> "POMDP":
            self = cls.__new__(cls)
            mdp |= {"states": restored("state", mdp["states"]), "actions": restored("action", mdp["actions"])}
            process = stored_mdp(mdp)
            names = Labels("observation", emissions.shape[1], restored("observation", observations))
            ended = inputs.subset(terminal, process.states, "terminal")
            self._adopt(process, stored_emissions(emissions, process), names, ended)
            return self

        # Version 1 did not record which states had been terminal.
        return archive.load(path, *_FORMAT, build, [lambda content: content | {"terminal": ()}])

    @cached_property
    def _pair_numbers(self) -> Ints:
        """The MDP's pair for each ``state * actions + action``, or -1 where the action is not available."""
        return self._mdp._by_action(np.arange(len(self._mdp._pair_actions)), -1).ravel()

    @cached_property
    def _transitions(self) -> Sparse:
        """(states * actions, states), with the row ``state * actions + action``. It is empty if not available."""
        moves = self._mdp._pairs.matrix
        if not self._restricted:
            return moves
        indptr = moves.indptr[np.append(0, np.cumsum(self._mdp.available))]
        return sparse.csr_array((moves.data, moves.indices, indptr), (len(indptr) - 1, self.n_states))

    @cached_property
    def _rewards(self) -> Floats:
        """(states, actions), to be maximised: costs are negated. The state's first stands in for one that it lacks."""
        pairs = self._mdp._pairs
        if not self._restricted:
            return pairs.rewards.reshape(self.n_states, -1)
        numbers = self._pair_numbers.reshape(self.n_states, -1)
        return frozen(pairs.rewards[np.where(numbers < 0, pairs.firsts[:-1, None], numbers)])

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
        sizes = ", ".join(counted(len(each), each.kind) for each in (self.states, self.actions, self._observations))
        return f"POMDP({sizes}, discount={self.discount:g})"


def _transposed(matrix: Sparse) -> Matrix:
    size = matrix.shape[0] * matrix.shape[1]
    return matrix.T.toarray(order="C") if size <= max(_MOST_DENSE, 3 * matrix.nnz) else matrix.T.tocsr()
