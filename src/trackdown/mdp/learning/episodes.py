"""Recorded experience: simulated, typed in Python, or read from CSV."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from trackdown.core.arrays import Bools, Floats, Ints, frozen
from trackdown.core.display.notebook import Tabular, frame
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks
from trackdown.core.storage.files import PathLike, blaming
from trackdown.mdp.model.arrays import are_bounds, are_within
from trackdown.mdp.model.policies import names_at
from trackdown.mdp.model.process import Action, State

if TYPE_CHECKING:
    from pandas import DataFrame

    from trackdown.core.tables.table import Table


_FLAGS = dict.fromkeys(["true", "1", "1.0", "yes"], 1) | dict.fromkeys(["false", "0", "0.0", "no"], 0)
_COLUMNS = {
    "episode": ["episode", "episode id", "run", "trial"],
    "step": ["step", "t", "time"],
    "state": ["state", "s", "observation"],
    "action": ["action", "a"],
    "reward": ["reward", "r"],
    "cost": ["cost"],
    "final value": ["final value"],
    "next state": ["next state", "s'", "next observation"],
    "terminated": ["terminated", "terminal"],
    "truncated": ["truncated", "cut"],
    "done": ["done"],
}


@dataclass(frozen=True, eq=False)
class Episodes(Tabular):
    """Recorded experience, from `simulate`, `from_lists` or `read_csv`. `episodes[k]` lists one episode by name.

    Attributes
    ----------
    states, actions
        The names.
    visited, taken, rewards : (steps,)
        Each step's state and action, as indices, and its reward.
    bounds : (episodes + 1,)
        Episode k has the steps `bounds[k]:bounds[k + 1]`.
    last_states, final_values, cut : (episodes,)
        Where each episode stopped (-1 if unknown), what that was worth, and whether it was cut short.
    costs
        Whether the rewards are costs.
    discount
        What the learners use unless they are told otherwise: the model's after `simulate`, and else 1.
    """

    states: Labels
    actions: Labels
    visited: Ints
    taken: Ints
    rewards: Floats
    bounds: Ints
    last_states: Ints
    final_values: Floats
    cut: Bools
    costs: bool = False
    discount: float = 1.0

    def __post_init__(self) -> None:
        kinds = dict.fromkeys(["visited", "taken", "bounds", "last_states"], np.intp) | {"cut": np.bool_}
        for name in [*kinds, "rewards", "final_values"]:
            given, kind = np.asarray(getattr(self, name)), kinds.get(name, np.float64)
            if given.ndim != 1 or not np.can_cast(given.dtype, kind):
                raise InputError(f"{name} must be a vector of {kind.__name__}")
            object.__setattr__(self, name, frozen(given.astype(kind)))
        steps, count = len(self.rewards), len(self.cut)
        fits = (
            len(self.visited) == len(self.taken) == steps
            and len(self.last_states) == len(self.final_values) == count
            and are_bounds(self.bounds, count, steps)
            and are_within(self.visited, 0, len(self.states))
            and are_within(self.taken, 0, len(self.actions))
            and are_within(self.last_states, -1, len(self.states))
        )
        if not (fits and len(self.states) and np.isfinite(self.rewards).all() and np.isfinite(self.final_values).all()):
            raise InputError("the episodes' arrays do not fit together, or hold rewards that are not finite")
        checks.fraction(self.discount, "discount")

    @classmethod
    def _unchecked(cls, **fields: object) -> "Episodes":
        """For `simulate`, whose arrays are new and sure to fit. Copying them would take a fifth of its time."""
        self = cls.__new__(cls)
        vars(self).update(fields)
        for each in fields.values():
            if isinstance(each, np.ndarray):
                frozen(each)
        return self

    @classmethod
    def from_lists(cls, episodes: Iterable[Sequence[State | Action | float]]) -> "Episodes":
        """Episodes that are typed out.

        Parameters
        ----------
        episodes
            Each is `[state, action, reward, state, action, reward, ..., terminal state]`.

        Returns
        -------
        Episodes
            With states and actions in the order in which they first appear.
        """
        states: dict[Any, int] = {}
        actions: dict[Any, int] = {}
        visited = []
        taken = []
        rewards = []
        bounds = [0]
        lasts = []
        for number, episode in enumerate(episodes):
            if isinstance(episode, str) or hasattr(episode, "items") or not isinstance(episode, Sequence | np.ndarray):
                raise InputError(f"episode {number} must be a list; a table with a row a step goes to read_csv")
            if len(episode) % 3 != 1:
                raise InputError(
                    f"episode {number} must be [state, action, reward, ..., state], but has {len(episode)} items"
                )
            *path, last = [states.setdefault(state, len(states)) for state in episode[::3]]
            visited += path
            taken += [actions.setdefault(action, len(actions)) for action in episode[1::3]]
            rewards += checks.finite(episode[2::3], f"episode {number}: rewards").tolist()
            bounds.append(len(visited))
            lasts.append(last)
        return cls._ended(list(states), list(actions), visited, taken, rewards, bounds, lasts)

    @classmethod
    def read_csv(cls, path: PathLike) -> "Episodes":
        """Read a row a step, with the columns episode, state, action and reward. Needs the extra `tables`.

        Parameters
        ----------
        path
            A column `step` gives the order. The terminal state can be a last row without action and reward, or be in a
            column `next state`. Columns `terminated`, `truncated` or `done` tell which episodes were cut short.
            A column `cost` in place of `reward` gives costs, and `final value`, in an episode's last row, is what its
            terminal state is worth.

        Returns
        -------
        Episodes
            The names of states and actions are text.
        """
        from trackdown.core.tables.headers import Schema
        from trackdown.core.tables.reader import read_table

        names = "episode", "state", "action", "next state", "terminated", "truncated", "done"
        schema = Schema(_COLUMNS, ["episode", "state", "action"], text=names)
        table = read_table(path, schema)
        with blaming(path):
            payment = "reward" if "reward" in table else "cost"
            if payment not in table:
                raise schema.no_column("reward", "nor is one called 'cost'")
            episode = table.names("episode")[0]
            state, states = table.names("state")
            action, actions = table.names("action", gaps=True)
            reward = table.numbers(payment, gaps=True)
            step = table.numbers("step") if "step" in table else np.arange(len(table))
            order = np.lexsort((step, episode))
            last, repeated = np.zeros((2, len(table)), np.bool_)
            last[order] = np.diff(episode[order], append=-1) != 0
            repeated[order] = (np.diff(step[order], append=np.inf) == 0) & ~last[order]
            table.refuse(repeated, "step", "comes twice in its episode")
            table.refuse((action < 0) & (~last | (np.nan_to_num(reward) != 0)), "action", "is blank")
            table.refuse((action >= 0) & np.isnan(reward), payment, "is not a number")
            ending = np.where(action < 0, state, -1)
            if "next state" in table:
                codes, listed = table.names("next state", gaps=True)
                numbers = {name: index for index, name in enumerate(dict.fromkeys([*states, *listed]))}
                states = list(numbers)
                following = np.array([*map(numbers.get, listed), -1])[codes]
                actual = np.empty_like(state)
                actual[order] = np.roll(state[order], -1)
                table.refuse(
                    ~last & (following >= 0) & (following != actual), "next state", "is not the next row's state"
                )
                ending = np.where(action < 0, state, following)
            steps = order[action[order] >= 0]
            bounds = np.searchsorted(episode[steps], np.arange(last.sum() + 1))
            ended = cls._ended(
                states, actions, state[steps], action[steps], reward[steps], bounds, ending[order][last[order]]
            )
            cut = _cut_short(table, episode, steps, bounds)
            return replace(
                ended, final_values=_final_values(table, episode, last, cut), cut=cut, costs=payment == "cost"
            )

    @classmethod
    def _ended(
        cls, states: Any, actions: Any, visited: Any, taken: Any, rewards: Any, bounds: Any, lasts: Any
    ) -> "Episodes":
        if not len(visited):
            raise InputError("there are no steps to learn from")
        return cls(
            Labels("state", len(states), states),
            Labels("action", len(actions), actions),
            np.array(visited, np.intp),
            np.array(taken, np.intp),
            np.array(rewards, np.float64),
            np.array(bounds, np.intp),
            np.array(lasts, np.intp),
            np.zeros(len(lasts)),
            np.zeros(len(lasts), np.bool_),
        )

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, index: int) -> list[State | Action | float]:
        """One episode, as `from_lists` takes it. The list does not hold its entry of `final_values` or `cut`."""
        index = range(len(self))[index]
        steps = range(self.bounds[index], self.bounds[index + 1])
        last = self.last_states[index]
        triples = ((self.states[self.visited[t]], self.actions[self.taken[t]], float(self.rewards[t])) for t in steps)
        return [*(item for triple in triples for item in triple), self.states[last] if last >= 0 else None]

    def to_frame(self) -> "DataFrame":
        """A row for each step, by episode: its `step`, `state`, `action`, `reward`, `next state` and `terminated`.

        Costs are in a column `cost`. If some terminal state is worth anything, a column `final value` has that in
        each episode's last row. `read_csv` reads the table back.
        """
        lengths = np.diff(self.bounds)
        owners = np.repeat(np.arange(len(self)), lengths)
        steps = np.arange(len(owners)) - self.bounds[owners]
        last = steps == lengths[owners] - 1
        following = np.where(last, self.last_states[owners], np.roll(self.visited, -1))
        columns: dict[Hashable, object] = {
            "step": steps,
            "state": names_at(self.states, self.visited),
            "action": names_at(self.actions, self.taken),
            "cost" if self.costs else "reward": self.rewards,
            "next state": names_at(self.states, following),
            "terminated": last & ~self.cut[owners],
        }
        if self.final_values.any():
            columns["final value"] = np.where(last, self.final_values[owners], 0.0)
        return frame(columns, owners.tolist(), "episode")

    def __repr__(self) -> str:
        sizes = f"{counted(len(self), 'episode')}, {counted(len(self.rewards), 'step')}"
        return f"Episodes({sizes}, {self.cut.sum():,} cut short)"


def _final_values(table: "Table", episode: Ints, last: Bools, cut: Bools) -> Floats:
    """What each episode's terminal state is worth, from the rows that are their episodes' `last`."""
    values = np.zeros(len(cut))
    if "final value" in table:
        given = table.numbers("final value", gaps=True)
        stated = ~np.isnan(given) & (given != 0)
        table.refuse(stated & (~last | cut[episode]), "final value", "is in a row that does not end its episode")
        values[episode[stated]] = given[stated]
    return values


def _cut_short(table: "Table", episode: Ints, steps: Ints, bounds: Ints) -> Bools:
    """Which episodes the table's flags show to have stopped before their end."""
    early = np.zeros(len(table), np.bool_)
    early[steps] = True
    early[steps[bounds[1:][np.diff(bounds) > 0] - 1]] = False
    raised = {}
    for column in filter(table.__contains__, ["terminated", "truncated", "done"]):
        codes, words = table.names(column, gaps=True)
        flags = np.array([*(_FLAGS.get(word.casefold(), -1) for word in words), 0])[codes]
        table.refuse(flags < 0, column, "is neither true nor false")
        table.refuse((flags > 0) & early, column, "ends an episode that goes on")
        raised[column] = np.bincount(episode, flags) > 0
    if "terminated" in raised:
        return ~raised["terminated"]
    cut: Bools = raised.get("truncated", np.zeros(len(bounds) - 1, np.bool_))
    return cut | ~raised["done"] if "done" in raised else cut
