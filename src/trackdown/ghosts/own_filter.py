"""Make and call a filter of the user's, and read the beliefs that it returns."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from inspect import signature
from typing import Any, TypeAlias

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.core.errors import InputError
from trackdown.core.reading import checks
from trackdown.core.running.users_code import UsersCodeError, load, users_turn
from trackdown.ghosts.world.game import View
from trackdown.ghosts.world.rules import Rules

FilterClass: TypeAlias = Callable[..., Any]
"""Takes the `Rules`, and `rng` or `particles` if it names them. Returns an object with ``update(view) -> beliefs``."""


def loaded(given: Any) -> Any:
    """The class that ``FILE.py:NAME`` stands for. Anything else stays as it is."""
    return load(given, "my_filter.py:Filter") if isinstance(given, str) and (":" in given or "." in given) else given


class OwnFilter:
    """A user's filter for one game, as a `Tracker`."""

    def __init__(self, make: FilterClass, rules: Rules, particles: int | None, rng: np.random.Generator) -> None:
        if not callable(make):
            raise InputError(
                f"a filter must be a name, FILE.py:NAME or a class, as each game makes a new one; not {make!r:.60}"
            )
        parameters: Mapping[str, object] = {}
        with suppress(ValueError):  # A compiled class may not tell what it takes.
            parameters = signature(make).parameters
        options: dict[str, object] = {"rng": rng} if "rng" in parameters else {}
        if particles is not None:
            if "particles" not in parameters:
                raise InputError("the filter has no parameter called particles; add one, or give no number of them")
            options["particles"] = particles
        with users_turn("making the filter from the rules"):
            self._filter = make(rules, **options)
        if not callable(getattr(self._filter, "update", None)):
            raise UsersCodeError(f"a filter needs a method update(view), and {self._filter!r:.60} has none")
        self._rules = rules

    @property
    def recoveries(self) -> int:
        """The filter's own count, if it keeps one."""
        return int(getattr(self._filter, "recoveries", 0))

    def update(self, view: View) -> Floats:
        """Its beliefs, which must be distributions."""
        table = self.unchecked(view)
        try:
            return self._rules.check_beliefs(table)
        except InputError as error:
            raise UsersCodeError(f"in round {view.round}, given {view}, {error}") from None

    def unchecked(self, view: View) -> Floats:
        """A copy of its beliefs, of shape (ghosts, cells + 1), whatever numbers they hold."""
        subject = f"in round {view.round}, given {view}, the filter"
        with users_turn(subject):
            answer = self._filter.update(view)
        try:
            return _table(self._rules, answer)
        except InputError as error:
            raise UsersCodeError(f"{subject} returned no beliefs: {error}") from None


def _table(rules: Rules, answer: Any) -> Floats:
    if isinstance(answer, list | tuple):
        answer = [_row(rules, belief) if isinstance(belief, Mapping) else belief for belief in answer]
    expected = f"{rules.n_ghosts} rows, each a dict or {rules.jail + 1} probabilities: the cells', and then jail's"
    if answer is None:
        raise InputError(f"update must return {expected}, and not None")
    table = checks.numbers(answer, "they")
    if table.shape != (rules.n_ghosts, rules.jail + 1):
        raise InputError(f"they have shape {table.shape}, and must be {expected}")
    return table


def _row(rules: Rules, belief: Mapping[Any, Any]) -> Floats:
    """A belief whose keys are cells or points, and "jail" or `rules.jail`."""
    row, grid = np.zeros(rules.jail + 1), rules.maze.grid
    probabilities = checks.numbers(list(belief.values()), "a dict's values")
    if probabilities.ndim != 1:
        raise InputError("a dict must have one number for each key")
    for key, probability in zip(belief, probabilities.tolist(), strict=True):
        if isinstance(key, tuple):
            if probability:  # A table of the whole rectangle has zeros on the walls.
                row[grid.cell(key, "the key")] += probability
        else:
            row[rules.jail if key in ("jail", rules.jail) else grid.check_cell(key, "a key")] += probability
    return row
