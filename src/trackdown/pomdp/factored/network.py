"""A POMDP as a dynamic Bayesian network (Boutilier and Poole 1996), some of whose state variables are seen.

The probability of a combination is the product of one conditional table for each variable. It is multiplied out for all
states at once, a variable at a time with parents first, and only outcomes that are possible are ever listed.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Bools, Floats, Ints
from trackdown.core.errors import InputError
from trackdown.pomdp.factored.factors import Conditional, Table
from trackdown.pomdp.factored.variables import Space, Variable
from trackdown.pomdp.rows import row_entries

_Factor = TypeVar("_Factor", Conditional, Table)


class StateVariable(NamedTuple):
    """One part of the state, `before` a step and `after` it."""

    name: str
    before: Variable
    after: Variable
    observed: bool


class ByAction(Generic[_Factor]):
    """Tables in the order in which they were given, each for some actions or for all."""

    def __init__(self) -> None:
        self._tables: list[tuple[_Factor, frozenset[int] | None]] = []

    def add(self, table: _Factor, actions: frozenset[int] | None = None) -> None:
        """None stands for all actions."""
        self._tables.append((table, actions))

    def of(self, action: int) -> list[_Factor]:
        """Those that hold for one action."""
        return [table for table, actions in self._tables if actions is None or action in actions]

    def __bool__(self) -> bool:
        return bool(self._tables)


@dataclass
class Network:
    """The variables and their tables. A variable's last table holds; rewards add up."""

    actions: Space
    states: list[StateVariable] = field(default_factory=list)
    sensors: list[Variable] = field(default_factory=list)
    start: list[Conditional] = field(default_factory=list)
    transitions: ByAction[Conditional] = field(default_factory=ByAction)
    emissions: ByAction[Conditional] = field(default_factory=ByAction)
    rewards: ByAction[Table] = field(default_factory=ByAction)
    available: ByAction[Table] = field(default_factory=ByAction)
    ends: ByAction[Table] = field(default_factory=ByAction)
    terminal: list[Table] = field(default_factory=list)

    @property
    def can_end(self) -> bool:
        """Whether any rule ends an episode."""
        return bool(self.ends or self.terminal)

    def add_state(self, state: StateVariable) -> None:
        """Until it is given tables, it starts with any value alike, and keeps it."""
        size = state.before.size
        uniform, identity = np.full(size, 1 / size), sparse.eye_array(size, format="csr")
        self.states.append(state)
        self.start.append(Conditional.of_dense("the start", Space([]), state.before, uniform))
        self.transitions.add(Conditional("the transition", Space([state.before]), state.after, identity))


class Cases(NamedTuple):
    """What is given: some of the `states`, or all if `chosen` is None, and one of the `actions`."""

    states: Space
    actions: Space
    action: int
    chosen: Ints | None = None

    @property
    def size(self) -> int:
        """How many there are."""
        return self.states.size if self.chosen is None else len(self.chosen)

    def only(self, states: Bools) -> "Cases":
        """With just the states marked."""
        return self._replace(chosen=None if states.all() else np.flatnonzero(states))

    def rows(self, parents: Space) -> Ints:
        """What the given variables add to each case's row in a table."""
        rows = self.states.codes_in(parents)
        rows += self.actions.recode(self.action, parents)
        return rows if self.chosen is None else rows[self.chosen]


class Joint(NamedTuple):
    """Possible outcomes, in the order of their cases: each one's case, its code in `space`, and its probability."""

    space: Space
    owners: Ints
    codes: Ints
    probabilities: Floats

    def rows(self, cases: Cases, parents: Space) -> Ints:
        """Each outcome's row in a table. A checked case has an outcome, so equal counts mean one for each."""
        rows = cases.rows(parents)
        if len(self.owners) != len(rows):
            rows = rows[self.owners]
        rows += self.space.recode(self.codes, parents)
        return rows


def in_order(conditionals: Iterable[Conditional]) -> list[Conditional]:
    """The last one of each variable, with parents before their children."""
    last: Mapping[Variable, Conditional] = {each.variable: each for each in conditionals}
    graph = {child: [each for each in own.parents.variables if each in last] for child, own in last.items()}
    try:
        return [last[variable] for variable in TopologicalSorter(graph).static_order()]
    except CycleError as error:
        names = " -> ".join(variable.name for variable in error.args[1])
        raise InputError(f"these variables depend on each other in a circle: {names}") from None


def multiply_out(conditionals: Sequence[Conditional], cases: Cases, space: Space) -> Joint:
    """The joint distribution in each case. The `conditionals` are `in_order`, and `space` has their variables."""
    joint = Joint(space, np.arange(cases.size), np.zeros(cases.size, np.intp), np.ones(cases.size))
    for conditional in conditionals:
        entries = rows = joint.rows(cases, conditional.parents)
        conditional.check(rows)
        table = conditional.rows
        if not conditional.is_certain:
            sources, entries = row_entries(table.indptr, rows)
            probabilities = joint.probabilities[sources] * table.data[entries]
            joint = Joint(space, joint.owners[sources], joint.codes[sources], probabilities)
        np.add(joint.codes, table.indices[entries] * np.intp(space.strides[conditional.variable]), out=joint.codes)
    return joint


def most_outcomes(conditionals: Sequence[Conditional], cases: Cases) -> int:
    """How many `multiply_out` would list, without listing any. With parents among the outcomes, it is a bound."""
    drawn = {each.variable for each in conditionals}
    counts = np.ones(cases.size)
    for conditional in conditionals:
        if conditional.is_certain:
            continue
        parents, indptr = conditional.parents, conditional.rows.indptr
        if drawn.isdisjoint(parents.variables):
            rows = cases.rows(parents)
            counts *= np.maximum(indptr[rows + 1] - indptr[rows], 1)
        else:
            axes = tuple(axis for axis, parent in enumerate(parents.variables) if parent in drawn)
            longest = np.diff(indptr).reshape(parents.shape).max(axes, initial=1).ravel()
            counts *= longest[cases.rows(Space(each for each in parents.variables if each not in drawn))]
    return int(counts.sum())
