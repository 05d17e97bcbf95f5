"""The Markov decision process."""

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Bools, Floats, Ints, Seed, Sparse, frozen
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.numerics.seeding import generator
from trackdown.core.reading import checks
from trackdown.core.reading.inputs import SubsetLike, TableLike
from trackdown.core.storage import archive
from trackdown.core.storage.files import PathLike
from trackdown.mdp.model import layout, tables
from trackdown.mdp.model.outcomes import Outcomes, check_layout
from trackdown.mdp.model.tables import StartLike, TablesLike

_FORMAT = "MDP", 1

# The names that the user gave, of whatever hashable type. `Hashable` would refuse a function that takes only tuples.
State: TypeAlias = Any
Action: TypeAlias = Any


class Step(NamedTuple):
    """What `MDP.step` drew.

    Attributes
    ----------
    state
        The next state.
    reward
        The reward, or cost, of this step. A terminal state's own value is not part of it.
    terminated
        Whether the process has ended.
    """

    state: State
    reward: float
    terminated: bool


class MDP:
    """A Markov decision process. It is checked when built, and does not change.

    `from_rules`, `from_rows`, `from_outcomes`, `from_grid` and `from_gymnasium` build one from other descriptions.

    Parameters
    ----------
    transitions : (actions, states, states)
        One dense or SciPy sparse matrix an action, in a sequence or a mapping. Each row sums to 1.
    rewards : (states,), (states, actions) or (actions, states, states)
        A reward of -inf (or a cost of inf) for a state and action means that the action is not available.
    discount
        What a reward one step later is worth, from 0 to 1.
    terminal
        States, or a mask of booleans or of 0 and 1, where the process ends. Such a state is worth its reward
        if rewards are by state, and else 0. Its rows are ignored.
    available : (states, actions) booleans, optional
        The actions of each state. By default it has all.
    costs
        Take `rewards` as costs to minimise. All values are then costs too.
    start
        For simulation: a state, or a distribution as an array or a mapping. By default any state that acts.
    states, actions : optional names
        Pandas objects and mappings are read by these labels. By default they are the labels of the tables.

    Examples
    --------
    >>> from trackdown import solve
    >>> stay, swap = [[1, 0], [0, 1]], [[0, 1], [1, 0]]
    >>> solve(MDP([stay, swap], rewards=[[0, 0], [1, 0]], discount=0.9)).values.round(3)
    array([ 9., 10.])
    """

    def __init__(
        self,
        transitions: TablesLike,
        rewards: TableLike | TablesLike,
        discount: float = 0.99,
        *,
        terminal: SubsetLike = (),
        available: TableLike | None = None,
        costs: bool = False,
        start: StartLike = None,
        states: Iterable[Hashable] | None = None,
        actions: Iterable[Hashable] | None = None,
    ) -> None:
        given = tables.read(transitions, rewards, available, states, actions)
        self._name(given.states, given.actions, discount, costs)
        ends = tables.state_mask(terminal, given.states, "terminal")
        self._adopt(layout.of_tables(given, ends, self._sign, self._describe), start)

    @classmethod
    def _assemble(
        cls,
        states: Labels,
        actions: Labels,
        firsts: Ints,
        chosen: Ints,
        outcomes: Outcomes,
        terminal_values: Floats,
        *,
        discount: float,
        costs: bool,
        start: StartLike,
    ) -> "MDP":
        """For builders: a model from its pairs, with the action `chosen` in each and -1 in terminal states."""
        self = cls.__new__(cls)
        self._name(states, actions, discount, costs)
        check_layout(len(states), len(actions), firsts, chosen, outcomes, terminal_values)
        self._adopt(layout.of_outcomes(firsts, chosen, outcomes, terminal_values, self._sign, self._describe), start)
        return self

    def _name(self, states: Labels, actions: Labels, discount: float, costs: bool) -> None:
        self._states = states
        self._actions = actions
        self._costs = checks.boolean(costs, "costs")
        self._sign = -1.0 if costs else 1.0  # Turns the user's numbers into rewards to maximise, and back.
        self._discount = checks.fraction(discount, "discount")

    def _adopt(self, laid_out: layout.Layout, start: StartLike) -> None:
        self._pairs, self._pair_actions, outcomes = laid_out
        if outcomes is not None:
            self._outcomes = outcomes
        if start is not None:
            self._start = frozen(tables.start_distribution(start, self._states))

    @property
    def discount(self) -> float:
        """What a reward one step later is worth."""
        return self._discount

    @property
    def costs(self) -> bool:
        """Whether rewards and values are costs."""
        return self._costs

    @property
    def states(self) -> Labels:
        """The states' names."""
        return self._states

    @property
    def actions(self) -> Labels:
        """The actions' names."""
        return self._actions

    @property
    def n_states(self) -> int:
        """How many states there are."""
        return len(self._states)

    @property
    def n_actions(self) -> int:
        """How many actions there are, over all states."""
        return len(self._actions)

    @property
    def terminal(self) -> Bools:
        """Where the process ends, shape (states,)."""
        return self._terminal

    @cached_property
    def _terminal(self) -> Bools:
        return frozen(self._pair_actions[self._pairs.firsts[:-1]] < 0)

    @property
    def terminal_values(self) -> Floats:
        """What each terminal state is worth, shape (states,); 0 for the others."""
        return self._terminal_values

    @cached_property
    def _terminal_values(self) -> Floats:
        return frozen(np.where(self._terminal, self._sign * self._pairs.rewards[self._pairs.firsts[:-1]], 0.0))

    @property
    def available(self) -> Bools:
        """The actions of each state, shape (states, actions)."""
        return self._available

    @cached_property
    def _available(self) -> Bools:
        return frozen(self._by_action(np.ones(len(self._pair_actions), np.bool_), False))

    @property
    def start(self) -> Floats:
        """The distribution of an episode's first state, shape (states,)."""
        return self._start

    @cached_property
    def _start(self) -> Floats:
        acting = ~self.terminal | self.terminal.all()
        return frozen(np.asarray(acting / acting.sum()))

    @cached_property
    def _outcomes(self) -> Outcomes:
        """What can follow each pair, for simulation."""
        entries = self._pairs.entries
        return Outcomes.of(entries, np.repeat(self._sign * self._pairs.rewards, np.diff(entries.indptr)))

    @property
    def rewards(self) -> Floats:
        """The expected rewards, shape (states, actions); NaN for actions that are not available."""
        return frozen(self._by_action(self._sign * self._pairs.rewards, np.nan))

    @property
    def transitions(self) -> list[Sparse]:
        """One sparse matrix an action. A row is empty where the action is not available."""
        padded = sparse.vstack([self._pairs.matrix, sparse.csr_array((1, self.n_states))], format="csr")
        return [frozen(padded[rows]) for rows in self._by_action(np.arange(len(self._pair_actions)), -1).T]

    def step(self, state: State, action: Action, rng: Seed = None) -> Step:
        """Draw what follows an action.

        Parameters
        ----------
        state, action
            By name. The action must be available, so the state cannot be terminal.
        rng
            A seed, or a generator. In a loop, pass the same generator each time.

        Returns
        -------
        Step
            The next state, the reward, and whether the process has ended.

        Examples
        --------
        >>> MDP([[[0, 1], [0, 1]]], [[5], [0]], terminal={"out"}, states=["in", "out"]).step("in", 0)
        Step(state='out', reward=5.0, terminated=True)
        """
        pair = self._pair(self._states.index(state), self._actions.index(action))
        outcome, successor, ended = self._draw(pair, generator(rng))
        return Step(self._states[successor], float(self._outcomes.rewards[outcome]), ended)

    def _draw(self, pair: int, rng: np.random.Generator) -> tuple[int, int, bool]:
        """An outcome of a pair, the state that it leads to, and whether it ends the process."""
        outcomes = self._outcomes
        outcome = outcomes.sampler.draw_one(pair, rng)
        successor = int(outcomes.successors[outcome])
        return outcome, successor, bool(outcomes.ends[outcome] or self._terminal[successor])

    def _pair(self, state: int, action: int) -> int:
        first, end = self._pairs.firsts[state : state + 2].tolist()
        own: list[int] = self._pair_actions[first:end].tolist()
        if action not in own:
            raise InputError(f"{self._actions.describe(action)} is not available in {self._states.describe(state)}")
        return int(first) + own.index(action)

    def with_discount(self, discount: float) -> "MDP":
        """The same model with another discount.

        Parameters
        ----------
        discount
            From 0 to 1.

        Returns
        -------
        MDP
            It shares this model's tables, so it costs no time or memory.
        """
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        other._discount = checks.fraction(discount, "discount")
        return other

    def save(self, path: PathLike) -> None:
        """Write the model to one versioned file, atomically and without pickle."""
        archive.save(path, *_FORMAT, self._contents())

    @classmethod
    def load(cls, path: PathLike) -> "MDP":
        """Read what `save` wrote."""
        return archive.load(path, *_FORMAT, cls._from_contents)

    def _contents(self, names: Callable[[Labels], object] = Labels.given) -> dict[str, Any]:
        """The model as plain data, with its labels as `names` gives them."""
        return {
            "states": names(self._states),
            "actions": names(self._actions),
            "n_actions": self.n_actions,
            "firsts": self._pairs.firsts,
            "chosen": self._pair_actions,
            "outcomes": self._outcomes.contents(),
            "terminal_values": self._sign * self._pairs.rewards[self._pairs.firsts[:-1]],
            "discount": self._discount,
            "costs": self._costs,
            "start": self.start,
        }

    @classmethod
    def _from_contents(cls, states: Any, actions: Any, n_actions: int, outcomes: Any, **rest: Any) -> "MDP":
        """The model whose `contents` are given as keywords."""
        labels = Labels("state", len(rest["start"]), states), Labels("action", n_actions, actions)
        return cls._assemble(*labels, outcomes=Outcomes.from_contents(outcomes), **rest)

    def _by_action(self, values: Array, fill: Any) -> Array:
        """Lay one value a pair out as (states, actions), with `fill` for actions that are not available."""
        table = np.full((self.n_states, self.n_actions), fill)
        acting = self._pair_actions >= 0
        table[self._pairs.owners[acting], self._pair_actions[acting]] = values[acting]
        return table

    def _describe(self, state: int, action: int) -> str:
        """A pair as messages call it."""
        return self._states.describe(int(state)) + (f", {self._actions.describe(int(action))}" if action >= 0 else "")

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        """A copied or unpickled array forgets that it was read-only."""
        for name, value in attributes.items():
            setattr(self, name, frozen(value) if isinstance(value, np.ndarray) else value)

    def __repr__(self) -> str:
        return (
            f"MDP({counted(self.n_states, 'state')}, {counted(self.n_actions, 'action')}, discount={self._discount:g})"
        )


def checked(mdp: object) -> MDP:
    """`mdp`, if it is one."""
    if not isinstance(mdp, MDP):
        raise InputError(f"this takes an MDP, not a {type(mdp).__name__}; a POMDP goes to trackdown.pomdp.solve")
    return mdp
