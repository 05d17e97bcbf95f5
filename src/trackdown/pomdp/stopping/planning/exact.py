"""The exact optimum, where so few beliefs can occur that all of them can be listed.

A forward pass lists the beliefs at each step, and merges those that different histories share. Backward induction over
that graph then gives V(b) = max(g(b), sum over o of P(o | b) V(b after o) - waiting cost).
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Floats, Sparse
from trackdown.pomdp.beliefs import branch
from trackdown.pomdp.rows import SAME_PRINT, add_up, fingerprints, proportional_groups
from trackdown.pomdp.stopping.planning.channel import Channel
from trackdown.pomdp.stopping.problem import StoppingProblem

_MAX_ENTRIES = 400_000


class ExactValues(NamedTuple):
    """The value of each prior, and for each chance from the last but one backwards a table for `look_up`."""

    values: Floats
    tables: list[Floats]


class _Layer(NamedTuple):
    """The beliefs at one step, and the probability of each after each belief of the step before."""

    beliefs: Sparse
    links: Sparse


def solve_exactly(problem: StoppingProblem, channel: Channel) -> ExactValues | None:
    """The optimum from the start; None if too many beliefs can occur."""
    return _induct(problem, channel, problem.hmm.start[None], problem.steps, problem.readings)


def is_exact_everywhere(problem: StoppingProblem, channel: Channel) -> bool:
    """Whether `exact_waiting` succeeds for every belief, even if no two histories merge."""
    n_symbols: int = channel.table.shape[0]
    return bool(channel.exact and channel.table.nnz * n_symbols ** max(problem.chances - 2, 0) <= _MAX_ENTRIES)


def exact_waiting(problem: StoppingProblem, channel: Channel, beliefs: Floats, chances_left: int) -> Floats:
    """The value of waiting in any beliefs; NaN where too many can follow."""
    found = _induct(problem, channel, beliefs @ problem.hmm.chain.matrix(), chances_left - 1, 1)
    if found is not None:
        return found.values - problem.waiting_cost
    if len(beliefs) == 1 or np.isnan(exact_waiting(problem, channel, beliefs[:1], chances_left)[0]):
        return np.full(len(beliefs), np.nan)
    return np.concatenate([exact_waiting(problem, channel, half, chances_left) for half in np.array_split(beliefs, 2)])


def _induct(
    problem: StoppingProblem, channel: Channel, priors: Floats, steps: int, first_chance: int
) -> ExactValues | None:
    """Backward induction over so many `steps`, of which those from `first_chance` on allow stopping."""
    layers = _list_beliefs(problem, channel, priors, steps) if channel.exact else None
    if layers is None:
        return None
    values = np.array(-np.inf)
    tables = []
    for step, layer in reversed(list(enumerate(layers, 1))):
        if first_chance <= step < steps:
            values = values - problem.waiting_cost
            table = np.column_stack([fingerprints(layer.beliefs), values])
            tables.append(table[np.argsort(table[:, 0])])
        if step >= first_chance:
            values = np.maximum(values, (layer.beliefs @ problem.rewards).max(axis=1).toarray())
        values = layer.links @ values
    return ExactValues(values, tables)


def _list_beliefs(problem: StoppingProblem, channel: Channel, priors: Floats, steps: int) -> list[_Layer] | None:
    by_state = sparse.csr_array(channel.table.T)
    predicted = sparse.csr_array(priors).tocoo()
    layers = []
    for _ in range(steps):
        if np.diff(by_state.indptr)[predicted.col].sum() > _MAX_ENTRIES:
            return None
        parents, _, children = branch(predicted.row, predicted.col, predicted.data, by_state, problem.hmm.n_states)
        groups = proportional_groups(children)
        merged = add_up(children, groups)
        beliefs = sparse.csr_array(merged / merged.sum(axis=1)[:, None])
        masses = children.sum(axis=1)
        masses /= np.bincount(parents, masses)[parents]
        layers.append(_Layer(beliefs, links=sparse.csr_array((masses, (parents, groups)))))
        predicted = (beliefs @ problem._full_information.transition).tocoo()
    return layers


def look_up(table: Floats, beliefs: Floats) -> Floats:
    """The exact value of waiting in each belief, or NaN for one that the table does not list."""
    prints = fingerprints(beliefs)
    nearest = table[np.searchsorted(table[:-1, 0], prints[:, 0] - SAME_PRINT)]
    return np.where(np.abs(nearest[:, :2] - prints).max(axis=1) <= SAME_PRINT, nearest[:, 2], np.nan)
