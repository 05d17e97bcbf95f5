"""Read a POMDP's emissions, in whichever form they come."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Bools, Sparse
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks, inputs
from trackdown.mdp import MDP, Action, State

Observation: TypeAlias = Any


def read_emissions(emissions: Any, mdp: MDP, names: Iterable[Hashable] | None) -> tuple[Sparse, Labels]:
    """A checked copy of the actions' emissions, one above the other; and the observations' names."""
    emissions = list(emissions) if isinstance(emissions, Iterator) else emissions
    is_one_matrix = _dimensions(emissions) == 2
    names = inputs.agreed_names("observation", names, inputs.names_on(emissions, 1 if is_one_matrix else 2))
    listed = names if names is None or isinstance(names, Labels) else list(names)
    named = None if listed is None else Labels("observation", len(listed), listed)
    table = (_from_one_matrix if is_one_matrix else _from_each_action)(emissions, mdp, named)
    n = mdp.n_states
    unused = ~_needed_rows(mdp)
    if unused.any() and table.shape[1]:
        # A row that is never read may be left empty. It gets the first observation.
        empty = np.flatnonzero(unused & (abs(table).sum(axis=1) == 0))
        table = sparse.csr_array(table + sparse.csr_array((np.ones(len(empty)), (empty, 0 * empty)), table.shape))
    checks.normalise_rows(table, lambda row: f"the observations' row of {mdp._describe(row % n, row // n)}")
    return table, Labels("observation", table.shape[1], named)


def emissions_by_rule(
    mdp: MDP, observe: Callable[[Action, State], Mapping[Observation, float]]
) -> tuple[Sparse, list[Hashable]]:
    """The actions' emissions, one above the other; and the observations, in the order in which they were found."""
    rows = zip(product(mdp.actions, mdp.states), _needed_rows(mdp).tolist(), strict=True)
    laws = [observe(*arrival) if is_needed else {} for arrival, is_needed in rows]
    if not all(hasattr(law, "items") for law in laws):
        raise InputError("observe(action, next state) must return a mapping from observations to probabilities")
    numbers: dict[Hashable, int] = {}
    columns = [numbers.setdefault(name, len(numbers)) for law in laws for name, _ in law.items()]
    entries = checks.numbers([each for law in laws for _, each in law.items()], "observations' probabilities")
    indptr = np.cumsum([0, *map(len, laws)])
    return sparse.csr_array((entries, columns, indptr), (len(laws), len(numbers))), list(numbers)


def with_end_state(table: Sparse, n_states: int) -> Sparse:
    """With one more state under each action, which alone emits one more observation."""
    ending = sparse.csr_array(np.ones((1, 1)))
    by_action = (table[first : first + n_states] for first in range(0, table.shape[0], n_states))
    return _stacked([sparse.block_diag([each, ending], format="csr") for each in by_action])


def _needed_rows(mdp: MDP) -> Bools:
    """Each action with each state; or where states differ in their actions, with those that it can lead to."""
    needed = np.ones((mdp.n_actions, mdp.n_states), np.bool_)
    if not mdp.available[~mdp.terminal].all():
        moves = mdp._pairs.matrix
        needed[:] = False
        needed[np.repeat(mdp._pair_actions, np.diff(moves.indptr)), moves.indices] = True
    return needed.ravel()


def _dimensions(values: Any) -> int:
    """How deep the numbers lie in nested containers, going by the first entry of each."""
    if isinstance(values, Iterator):  # It can be read only once, and so is taken for an action's matrix.
        return 2
    if isinstance(values, Mapping):
        return 1 + _dimensions(next(iter(values.values()), 0))
    if isinstance(values, Sequence) and not isinstance(values, str):
        return 1 + _dimensions(next(iter(values), 0))
    shape = getattr(values, "shape", ())
    if len(shape) == 1 and not sparse.issparse(values):
        return 1 + _dimensions(next(iter(values), 0))
    return len(shape)


def _from_one_matrix(emissions: Any, mdp: MDP, observations: Labels | None) -> Sparse:
    """One that all actions share, or all of theirs in one."""
    n, n_actions = mdp.n_states, mdp.n_actions
    n_rows = emissions.shape[0] if hasattr(emissions, "shape") else len(emissions)
    is_labelled = inputs.names_on(emissions) is not None
    if n_rows == n * n_actions > n:
        if is_labelled:
            raise InputError("emissions with labelled rows must come as one table an action, in a list or a mapping")
        return _stacked([inputs.table(emissions, None, observations, "emissions", fill=0.0)])
    if n_rows != n and not is_labelled:
        raise InputError(f"emissions must be one matrix of {n} rows, or one for each action, but have {n_rows} rows")
    return _stacked([inputs.table(emissions, mdp.states, observations, "emissions", fill=0.0)] * n_actions)


def _from_each_action(emissions: Any, mdp: MDP, observations: Labels | None) -> Sparse:
    wanted = f"emissions must be one matrix or {mdp.n_actions}, one an action, of {mdp.n_states} rows each"
    by_action = inputs.arranged(emissions, [mdp.actions, mdp.states, observations], "emissions", fill=0.0)
    if isinstance(by_action, str) or not isinstance(by_action, Iterable):
        raise InputError(f"{wanted}, not {emissions!r}")
    tables = [checks.matrix(each, "each action's emissions") for each in by_action]
    if len(tables) != mdp.n_actions or {each.shape for each in tables} != {(mdp.n_states, tables[0].shape[1])}:
        raise InputError(wanted)
    return _stacked(tables)


def _stacked(tables: Sequence[Any]) -> Sparse:
    return sparse.csr_array(sparse.vstack([sparse.csr_array(each) for each in tables], format="csr"))
