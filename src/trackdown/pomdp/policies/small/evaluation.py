"""The value of a finite-state controller, by linear equations (Hansen 1998).

A controller whose node n takes the action a(n), and goes to next(n, o) on the observation o, makes a Markov chain of
the pairs of a node and a state. Its values solve

    V(n, s) = R(s, a(n)) + discount * sum over s' and o of T(s' | s, a(n)) O(o | a(n), s') V(next(n, o), s')

With a horizon, the right side is applied once for each step. All values here are rewards, so costs are negated.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from trackdown.core.arrays import Bools, Floats, Ints, Sparse
from trackdown.core.numerics.linear import Absorbing, recurrent_classes
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.rows import steps_from

# Up to so many pairs, the exact solution is as quick as any estimate.
_FEW_PAIRS = 150
_MOST_ITERATIONS, _VISITS_TOLERANCE = 200, 1e-4

_Factor: TypeAlias = Sparse | sparse.csc_array
# The pairs' values, with a row for each layer; and a function from the pairs at the start to their visits, likewise.
_Solved: TypeAlias = tuple[Floats, Callable[[Floats], Floats]]


class Graph(NamedTuple):
    """A controller's (nodes,) actions and (nodes, observations) next nodes."""

    actions: Ints
    successors: Ints


class Evaluated:
    """A graph with the best node for each of the model's openings, its `starts`; and its `value` from there.

    `values` and the discounted `visits` are (nodes, layers, states). With a horizon each step is a layer, and
    without one there is a single layer.
    """

    def __init__(self, graph: Graph, model: POMDP, solved: _Solved, *, exact: bool = True) -> None:
        self.graph, self.size, self.exact = graph, len(graph.actions), exact
        self.values, self._visits_from = self._by_node(solved[0]), solved[1]
        self.by_opening: Floats = model.openings._parts @ self.values[:, 0].T
        self.starts, self.value = self.by_opening.argmax(axis=1), float(self.by_opening.max(axis=1).sum())
        held = np.flatnonzero(model.start)
        self.entering = np.zeros(self.size * model.n_states)
        self.entering[self.starts[model.openings._of(held)] * model.n_states + held] = model.start[held]

    @cached_property
    def visits(self) -> Floats:
        """They are worked out on first use, since most graphs are rejected for their value."""
        return self._by_node(self._visits_from(self.entering))

    def _by_node(self, layers: Floats) -> Floats:
        layers = np.atleast_2d(layers)
        return layers.reshape(len(layers), self.size, -1).transpose(1, 0, 2)


class Evaluator:
    """Evaluates the controllers of one model.

    An action that is not available ends the run with a `penalty`, which steers a search away from it.
    """

    def __init__(self, model: POMDP, horizon: int | None) -> None:
        self.model, self.horizon = model, horizon
        self._lacking = ~model.mdp.available
        steps_that_count = horizon or (1 / (1 - model.discount) if model.discount < 1 else 1000)
        self.penalty = 10 * steps_that_count * (float(np.abs(model._rewards).max()) or 1.0)
        self.rewards = np.where(self._lacking, -self.penalty, model._rewards)
        self._tables = [model._matrices_of(action) for action in range(model.n_actions)]

    def exact(self, graph: Graph) -> Evaluated:
        """The graph's values, but for rounding."""
        solve = self._without_horizon if self.horizon is None else self._with_horizon
        return Evaluated(graph, self.model, solve(graph))

    def estimate(self, graph: Graph, tolerance: float, near: Evaluated | None) -> Evaluated:
        """Its values to about a `tolerance`. BiCGSTAB gets there in a few steps from those of a graph `near` it."""
        rewards, discount = self._rewards_of(graph), self.model.discount
        if self.horizon is not None or discount == 1 or len(rewards) <= _FEW_PAIRS:
            return self.exact(graph)
        moving, observing = self._factors(graph)
        guess = near.values.ravel() if near is not None and near.size == len(graph.actions) else None
        values = _fixed_point(moving, observing, discount, rewards, guess, tolerance)
        if values is None:
            return self.exact(graph)

        def visits_from(entering: Floats) -> Floats:
            visits = _fixed_point(observing.T, moving.T, discount, entering, None, _VISITS_TOLERANCE)
            return self._without_horizon(graph)[1](entering) if visits is None else np.maximum(visits, 0)

        return Evaluated(graph, self.model, (values, visits_from), exact=False)

    def first_steps(self, evaluated: Evaluated) -> Floats:
        """(nodes, states): the first step at which each pair can be met, however rarely; infinite if never."""
        steps = steps_from(self._chain(evaluated.graph), evaluated.entering > 0).reshape(evaluated.size, -1)
        return np.where(steps < (self.horizon or np.inf), steps, np.inf)

    def is_legal(self, graph: Graph) -> Bools:
        """(nodes, layers, states): whether a run from there is sure to take only available actions."""
        lacking = self._lacking.T[graph.actions].ravel()
        steps = steps_from(sparse.csr_array(self._chain(graph).T), lacking).reshape(len(graph.actions), 1, -1)
        steps_left = np.inf if self.horizon is None else np.arange(self.horizon, 0, -1)[:, None]
        return np.asarray(steps >= steps_left)

    def can_be_followed(self, evaluated: Evaluated) -> bool:
        """Whether it takes only available actions, from the start."""
        if not self._lacking.any():
            return True
        return bool(self.is_legal(evaluated.graph)[:, 0].ravel()[evaluated.entering > 0].all())

    def _rewards_of(self, graph: Graph) -> Floats:
        return self.rewards.T[graph.actions].ravel()

    def _factors(self, graph: Graph) -> tuple[Sparse, Sparse]:
        """A step of the chain of pairs ``node * states + state``: first the state moves, and then the node."""
        n = self.model.n_states
        moves, emissions = zip(*(self._tables[action] for action in graph.actions), strict=True)
        arrivals = [node * n + table.indices for node, table in enumerate(moves)]
        followers = [
            onward[table.indices] * n + np.repeat(np.arange(n), np.diff(table.indptr))
            for onward, table in zip(graph.successors, emissions, strict=True)
        ]
        return _stacked(moves, arrivals), _stacked(emissions, followers)

    def _chain(self, graph: Graph) -> Sparse:
        moving, observing = self._factors(graph)
        return sparse.csr_array(moving @ observing)

    def _without_horizon(self, graph: Graph) -> _Solved:
        chain, discount = self._chain(graph), self.model.discount
        exits = np.where(self._lacking.T[graph.actions].ravel(), 1.0, 1 - discount)
        if discount == 1:
            # Such a model cannot be paid for ever, so a run that has entered a closed class is over.
            exits[recurrent_classes(chain) >= 0] = 1
            chain = sparse.csr_array(chain * (1 - exits)[:, None])
        equations = Absorbing(discount * chain, exits)
        return equations.totals(self._rewards_of(graph)), equations.visits

    def _with_horizon(self, graph: Graph) -> _Solved:
        forwards, rewards = self.model.discount * self._chain(graph), self._rewards_of(graph)
        later_steps = range((self.horizon or 1) - 1)
        values = [rewards]
        for _ in later_steps:
            values.append(rewards + forwards @ values[-1])

        def visits_from(entering: Floats) -> Floats:
            backwards, visits = forwards.T, [entering]
            for _ in later_steps:
                visits.append(backwards @ visits[-1])
            return np.array(visits)

        return np.array(values[::-1]), visits_from


def _stacked(tables: tuple[Sparse, ...], columns: list[Ints]) -> Sparse:
    """A square matrix of the tables' rows, one table above the next, with their entries moved to other `columns`."""
    indptr = np.append(0, np.cumsum([np.diff(table.indptr) for table in tables]))
    entries = np.concatenate([table.data for table in tables])
    return sparse.csr_array((entries, np.concatenate(columns), indptr), (len(indptr) - 1,) * 2)


def _fixed_point(
    outer: _Factor, inner: _Factor, discount: float, right: Floats, guess: Floats | None, tolerance: float
) -> Floats | None:
    """The solution of ``x = right + discount * outer @ inner @ x``, or None if BiCGSTAB fails."""
    size = float(np.abs(right).max()) or 1.0  # SciPy's test for a breakdown is absolute.
    operator = linalg.LinearOperator(outer.shape, lambda x: x - discount * (outer @ (inner @ x)), dtype=np.float64)
    # A start with every component set keeps BiCGSTAB from breaking down on a sparse right side.
    start = (0 if guess is None else guess / size) + tolerance / size * np.cos(np.arange(len(right)))
    with np.errstate(all="ignore"):
        answer, failed = linalg.bicgstab(
            operator, right / size, start, rtol=0, atol=tolerance / size, maxiter=_MOST_ITERATIONS
        )
    return None if failed else np.asarray(answer * size)
