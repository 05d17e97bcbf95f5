"""What learners return, and what those that read recorded episodes share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints, frozen
from trackdown.core.display.notebook import Tabular, frame, index
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks
from trackdown.mdp.learning.episodes import Episodes
from trackdown.mdp.model.process import MDP, Action, State

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, eq=False)
class Estimates(Tabular):
    """Values that were learned from episodes. What was never visited is NaN, not 0.

    Attributes
    ----------
    states, actions
        The names along the axes.
    values : (states,) or (states, actions)
        The estimates, which `value` reads by name.
    counts
        How many returns or updates went into each.
    standard_errors
        NaN where they are not known: below two episodes, and for temporal differences, whose updates depend on
        each other.
    """

    states: Labels
    actions: Labels
    values: Floats
    counts: Ints
    standard_errors: Floats

    def __post_init__(self) -> None:
        for each in vars(self).values():
            if isinstance(each, np.ndarray):
                frozen(each)

    def value(self, state: State, *action: Action) -> float:
        """The estimate for a state, or for a state and an action."""
        if len(action) != self.values.ndim - 1:
            raise InputError(f"these are values of {'states' if self.values.ndim == 1 else 'a state and an action'}")
        return float(self.values[self.states.index(state), *map(self.actions.index, action)])

    def to_frame(self) -> "DataFrame":
        """A row for each state, or each state and action, with its `value`, `count` and `standard_error`."""
        columns = {"value": self.values, "count": self.counts, "standard_error": self.standard_errors}
        if self.values.ndim == 1:
            return frame(dict(columns.items()), self.states, "state")
        table = frame({name: each.ravel() for name, each in columns.items()}, range(self.values.size), "pair")
        states = index(self.states, "state").repeat(len(self.actions))
        actions = index(list(self.actions) * len(self.states), "action")
        return table.set_index([states, actions])

    def __repr__(self) -> str:
        return f"{type(self).__name__}({np.isfinite(self.values).sum()} of {self.values.size} values known)"


@dataclass(frozen=True, eq=False, repr=False)
class Learned(Estimates):
    """Action values that were learned. Call it with a state to get the greedy action by name.

    Attributes
    ----------
    policy : (states,)
        The index of the best action among those that were tried; -1 where none was.
    """

    policy: Ints

    def to_frame(self) -> "DataFrame":
        """As for `Estimates`, with a column `greedy` that marks the policy's actions."""
        greedy = self.policy[:, None] == np.arange(len(self.actions))
        return super().to_frame().assign(greedy=greedy.ravel())

    def __call__(self, state: State) -> Action:
        action = self.policy[self.states.index(state)]
        return None if action < 0 else self.actions[action]


def slots_of(episodes: Episodes, by_action: bool) -> tuple[Ints, tuple[int, ...]]:
    """Each step's place in a flat table of values, and that table's shape."""
    if by_action:
        return episodes.visited * len(episodes.actions) + episodes.taken, (len(episodes.states), len(episodes.actions))
    return episodes.visited, (len(episodes.states),)


def discount_for(episodes: Episodes, given: float | None) -> float:
    """The discount that was given, or else that of the episodes."""
    if not isinstance(episodes, Episodes):
        raise InputError("give Episodes, from `simulate`, `Episodes.from_lists` or `Episodes.read_csv`")
    return episodes.discount if given is None else checks.fraction(given, "discount")


def estimates(episodes: Episodes, values: Floats, counts: Array, errors: Floats) -> Estimates:
    """The result of prediction."""
    if values.ndim == 1:
        # A state that only ever ends episodes is terminal, and its value is known.
        ends = ~episodes.cut & (episodes.last_states >= 0) & ~np.isin(episodes.last_states, episodes.visited)
        values[episodes.last_states[ends]] = episodes.final_values[ends]
        errors[episodes.last_states[ends]] = 0.0
        counts = counts + np.bincount(episodes.last_states[ends], minlength=len(counts))
    return Estimates(episodes.states, episodes.actions, values, counts.astype(np.intp), errors)


def learned(source: MDP | Episodes, q: Floats, counts: Array) -> Learned:
    """The result of control."""
    scores = np.fmax(-q if source.costs else q, -np.inf)  # What was never tried is NaN, and goes last.
    best = scores.argmax(axis=1) if q.size else -1
    policy = np.where(counts.any(axis=1), best, -1)
    return Learned(source.states, source.actions, q, counts.astype(np.intp), np.full(q.shape, np.nan), policy)
