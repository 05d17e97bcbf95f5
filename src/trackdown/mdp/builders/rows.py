"""A model from one row for each pair of a state and an action, as QuantEcon and Storm hold it."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from trackdown.core.arrays import Bools, Floats, Ints, Matrix, frozen, kernel_array
from trackdown.core.errors import InputError
from trackdown.core.jit import kernel
from trackdown.core.labels import Labels
from trackdown.core.reading import checks, inputs
from trackdown.core.reading.inputs import SubsetLike, TableLike, VectorLike
from trackdown.mdp.model import arrays, layout, tables
from trackdown.mdp.model.arrays import Describe
from trackdown.mdp.model.pairs import EPSILON, Pairs
from trackdown.mdp.model.process import MDP
from trackdown.mdp.model.tables import StartLike

# Rows are shared as they are if they sum to 1 within so many roundings. The solvers' bounds then allow for that.
_MOST_ROUNDINGS = 16


def from_rows(
    transitions: TableLike,
    rewards: VectorLike,
    discount: float = 0.99,
    *,
    row_states: ArrayLike | None = None,
    row_actions: ArrayLike | None = None,
    row_starts: ArrayLike | None = None,
    terminal: SubsetLike = (),
    costs: bool = False,
    start: StartLike = None,
    states: Iterable[Hashable] | None = None,
    actions: Iterable[Hashable] | None = None,
    copy: bool = True,
) -> MDP:
    """Build a model from one row for each action that a state has.

    Parameters
    ----------
    transitions : (rows, states), dense or sparse
        Each row sums to 1.
    rewards : (rows,)
        A reward of -inf, or a cost of inf, takes its row away.
    row_states : (rows,) indices
        The state of each row, in any order: QuantEcon's ``s_indices``.
    row_actions : (rows,) indices, optional
        The action of each row: QuantEcon's ``a_indices``. By default each state's rows are its actions 0, 1 and so on.
    row_starts : (states + 1,) indices
        In place of `row_states`: state s has the rows ``row_starts[s]:row_starts[s + 1]``. These are Storm's
        ``nondeterministic_choice_indices``.
    terminal
        The states where the process ends, and which are worth 0. They need no rows, and any they have are ignored.
    discount, costs, start, states, actions
        As for `MDP`.
    copy
        With False, a table that is checked and in order is shared, which saves its memory and most of the time.
        You must then never change it.

    Returns
    -------
    MDP

    Examples
    --------
    >>> from trackdown import solve
    >>> rows = [[0.5, 0.5], [0, 1], [0, 1]]
    >>> solve(from_rows(rows, [5, 10, -1], 0.95, row_states=[0, 0, 1])).values.round(3)
    array([ -8.571, -20.   ])
    """
    table, rows, state_labels = _table(transitions, states)
    if not rows.named and not inputs.is_pandas(transitions) and not isinstance(transitions, Mapping):
        _refuse_moved_rows(rewards=rewards, row_states=row_states, row_actions=row_actions)
    paid = inputs.vector(rewards, rows, "rewards")
    owners = _owners(row_states, row_starts, rows, len(state_labels))
    chosen = _numbered(owners) if row_actions is None else _indices(row_actions, rows, "row_actions")
    names = None if actions is None else list(actions)
    n_actions = int(chosen.max()) + 1
    if n_actions > (most := len(rows) + 1_000_000 if names is None else len(names)):
        raise InputError(f"row_actions holds {n_actions - 1}, but the actions' indices end at {most - 1}")

    mdp = MDP.__new__(MDP)
    mdp._name(state_labels, Labels("action", n_actions if names is None else len(names), names), discount, costs)
    if costs:
        np.negative(paid, out=paid)
    ends = tables.state_mask(terminal, state_labels, "terminal")
    offered, firsts = paid != -np.inf, np.empty(len(ends) + 1, np.intp)
    picks = None
    if ends.any() or not offered.all() or not _find_firsts(owners, chosen, firsts):
        picks, owners, chosen = _in_order(owners, chosen, offered, ends, mdp._describe)
        paid, firsts = np.where(picks < 0, 0.0, paid[picks]), np.searchsorted(owners, np.arange(len(firsts)))
        if not (counts := np.diff(firsts)).all():
            raise InputError(f"{state_labels.describe(int(counts.argmin()))} has no action; is it terminal?")
    layout.check_rewards(-paid if costs else paid, owners, chosen, mdp._describe)

    pairs = None if checks.boolean(copy, "copy") or picks is not None else _shared(firsts, paid, table)
    if pairs is None:
        picks = np.arange(len(owners)) if picks is None else picks
        matrix = arrays.picked_rows(table, picks, owners, chosen, mdp._describe)
        pairs = Pairs.of(firsts, paid, matrix, (chosen < 0).astype(np.float64) if ends.any() else None)
    mdp._adopt(layout.Layout(pairs, frozen(chosen.copy()), None), start)
    return mdp


def _shared(firsts: Ints, rewards: Floats, table: Matrix) -> Pairs | None:
    """The pairs over the user's own table, if the solvers can take that as it is."""
    if isinstance(table, np.ndarray) and not arrays.is_mostly_filled(table):
        return None
    pairs = Pairs.of(firsts, rewards, table, None)
    roundings = arrays.excess(pairs.rows) / EPSILON
    return replace(pairs, merged=int(roundings)) if roundings <= _MOST_ROUNDINGS else None


def _table(given: Any, states: Iterable[Hashable] | None) -> tuple[Matrix, Labels, Labels]:
    """The transitions, which may still be the user's, with the labels of their rows and of the states."""
    row_names = None
    if not sparse.issparse(given):
        row_names = inputs.names_on(given)
        if (columns := inputs.names_on(given, 1)) is not None:
            named = inputs.agreed_names("state", states, columns)
            states = None if named is None else list(named)
            labels = Labels("state", len(columns if states is None else states), states)
            given = inputs.table(given, None, labels, "transitions", fill=0.0)
        elif isinstance(given, Mapping):
            given = list(given.values())
    table: Any
    if sparse.issparse(given):
        table = arrays.compressed(given, "transitions")
    else:
        table = checks.numbers(given, "transitions", copy=None)
    if table.ndim != 2 or 0 in table.shape:
        raise InputError(f"transitions must have a row for each state's every action, not the shape {table.shape}")
    return table, Labels("row", table.shape[0], row_names), Labels("state", table.shape[1], states)


def _refuse_moved_rows(**columns: Any) -> None:
    """A matrix from a sorted frame has lost the index that its columns still have, and may be in any order."""
    for name, column in columns.items():
        index = inputs.names_on(column) if inputs.is_pandas(column) else None
        if index is not None and index != list(range(len(index))):
            raise InputError(
                f"{name} has an index that is not 0, 1, 2, ..., and transitions has none to match it with; "
                "pass its `to_numpy()` if both are in the same order, or else transitions as a frame"
            )


def _owners(row_states: ArrayLike | None, row_starts: ArrayLike | None, rows: Labels, n_states: int) -> Ints:
    """The state of each row."""
    if (row_states is None) == (row_starts is None):
        raise InputError("give either row_states or row_starts, to say which rows each state has")
    if row_states is None:
        starts = _indices(row_starts, Labels("state or end", n_states + 1), "row_starts")
        if not arrays.are_bounds(starts, n_states, len(rows)):
            raise InputError(f"row_starts must rise from 0 to the number of rows, which is {len(rows)}")
        return np.repeat(np.arange(n_states), np.diff(starts))
    owners = _indices(row_states, rows, "row_states")
    if owners.max() >= n_states:
        raise InputError(f"row_states holds {owners.max()}, but the states' indices end at {n_states - 1}")
    return owners


def _indices(given: Any, labels: Labels, name: str) -> Ints:
    """One index for each of `labels`. It may still be the user's array."""
    plain = type(given) is np.ndarray and given.dtype.kind == "i" and given.shape == (len(labels),)
    if not plain and _holds_text(given):
        raise InputError(f"{name} must hold indices, not names; the names go in `states=` and `actions=`")
    numbers = given if plain else inputs.vector(given, labels, name)
    if not plain and not (whole := (np.abs(numbers) < 2**53) & (numbers == np.round(numbers))).all():
        raise InputError(f"{name} must hold whole numbers, not {numbers[whole.argmin()]}")
    if numbers.min() < 0:
        raise InputError(f"{name} must count from 0, but holds {numbers.min():g}")
    indices: Ints = kernel_array(numbers, np.intp)
    return indices


def _holds_text(given: Any) -> bool:
    entries = given.values() if isinstance(given, Mapping) else given
    return (
        isinstance(entries, Collection) and isinstance(next(iter(entries), None), str) and not hasattr(given, "columns")
    )


def _numbered(owners: Ints) -> Ints:
    """How many earlier rows have the same state."""
    order = np.argsort(owners, kind="stable")
    counts = np.bincount(owners)
    numbers = np.empty(len(owners), np.intp)
    numbers[order] = np.arange(len(owners)) - np.repeat(np.cumsum(counts) - counts, counts)
    return numbers


def _in_order(owners: Ints, chosen: Ints, offered: Bools, ends: Bools, describe: Describe) -> tuple[Ints, Ints, Ints]:
    """The row, the state and the action of each pair, by state and then by action.

    A terminal state has one pair, with the row and the action -1.
    """
    width = int(chosen.max()) + 1
    keys = owners * width + chosen
    order = np.argsort(keys, kind="stable")
    if (twice := np.diff(keys[order]) == 0).any():
        first, second = order[twice.argmax() :][:2]
        raise InputError(f"the rows {first} and {second} are both for {describe(owners[first], chosen[first])}")
    picks = order[(offered & ~ends[owners])[order]]
    ended = np.flatnonzero(ends)
    places = np.searchsorted(owners[picks], ended)
    return np.insert(picks, places, -1), np.insert(owners[picks], places, ended), np.insert(chosen[picks], places, -1)


@kernel
def _find_firsts(owners: Ints, chosen: Ints, firsts: Ints) -> bool:
    """Fill in where each state's rows begin. Returns whether all states have some, and all rows are in order."""
    state = -1
    for row in range(len(owners)):
        if owners[row] == state + 1:
            state += 1
            firsts[state] = row
        elif owners[row] != state or chosen[row] <= chosen[row - 1]:
            return False
    firsts[-1] = len(owners)
    return state == len(firsts) - 2
