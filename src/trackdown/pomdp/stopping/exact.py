"""The exact optimum, where so few beliefs can occur that all of them can be listed."""

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Floats, Ints, Sparse
from trackdown.pomdp.rows import SAME_PRINT, add_up, fingerprints, proportional_groups
from trackdown.pomdp.stopping.channel import Channel
from trackdown.pomdp.stopping.problem import StoppingProblem

_MAX_ENTRIES = 400_000


def solve_exactly(problem: StoppingProblem, channel: Channel) -> tuple[float, list[Floats]] | None:
    """Backward induction over the graph of all reachable beliefs; None if that is too large.

    Returns the optimum, and for each chance from the last but one backwards a table for `look_up`.
    """
    found = _induct(problem, channel, problem.hmm.start[None], problem.steps, problem.readings)
    return found and (float(found[0][0]), found[1])


def exact_waiting(problem: StoppingProblem, channel: Channel, beliefs: Floats, chances_left: int) -> Floats:
    """The value of waiting in any beliefs; NaN where too many can follow."""
    found = _induct(problem, channel, beliefs @ problem.hmm.chain.matrix(), chances_left - 1, 1)
    if found is not None:
        return found[0]
    if len(beliefs) == 1 or np.isnan(exact_waiting(problem, channel, beliefs[:1], chances_left)[0]):
        return np.full(len(beliefs), np.nan)
    return np.concatenate([exact_waiting(problem, channel, half, chances_left) for half in np.array_split(beliefs, 2)])


def _induct(
    problem: StoppingProblem, channel: Channel, priors: Floats, steps: int, first_chance: int
) -> tuple[Floats, list[Floats]] | None:
    if not channel.exact:
        return None
    by_state = sparse.csr_array(channel.table.T)
    transition = sparse.csr_array(problem.hmm.chain.matrix())
    predicted = sparse.csr_array(priors)
    layers: list[tuple[Sparse, Sparse]] = []
    for _ in range(steps):
        if np.diff(by_state.indptr)[predicted.indices].sum() > _MAX_ENTRIES:
            return None
        parents, children = _branch(predicted, by_state)
        groups = proportional_groups(children)
        merged = add_up(children, groups)
        beliefs = sparse.csr_array(merged / merged.sum(axis=1)[:, None])
        masses = children.sum(axis=1)
        masses /= np.bincount(parents, masses)[parents]
        layers.append((sparse.csr_array((masses, (parents, groups))), beliefs))
        predicted = beliefs @ transition
    values = np.array(-np.inf)
    tables = []
    for step, (links, beliefs) in reversed(list(enumerate(layers, 1))):
        if first_chance <= step < steps:
            table = np.column_stack([fingerprints(beliefs), values])
            tables.append(table[np.argsort(table[:, 0])])
        if step >= first_chance:
            values = np.maximum(values, (beliefs @ problem.rewards).max(axis=1).toarray())
        values = links @ values
    return values, tables


def look_up(table: Floats, beliefs: Floats) -> Floats:
    """The exact value of waiting in each belief, or NaN for one that the table does not list."""
    prints = fingerprints(beliefs)
    nearest = table[np.searchsorted(table[:-1, 0], prints[:, 0] - SAME_PRINT)]
    return np.where(np.abs(nearest[:, :2] - prints).max(axis=1) <= SAME_PRINT, nearest[:, 2], np.nan)


def _branch(predicted: Sparse, by_state: Sparse) -> tuple[Ints, Sparse]:
    """A row for each belief and observation that can follow it: whose it is, and its unscaled posterior."""
    prior = predicted.tocoo()
    heard = by_state[prior.col].tocoo()
    weights = prior.data[heard.row] * heard.data
    entry = heard.row[weights > 0]
    symbol = heard.col[weights > 0]
    weights = weights[weights > 0]
    pairs, rows = np.unique(prior.row[entry].astype(np.int64) * by_state.shape[1] + symbol, return_inverse=True)
    children = sparse.csr_array((weights, (rows, prior.col[entry])), shape=(len(pairs), predicted.shape[1]))
    return pairs // by_state.shape[1], children
