"""Changes to a controller that are worth trying: better nodes, one node more, and some nodes fewer.

Each is judged as if the visits stayed as they are, which is true only to first order. So the search evaluates it.
"""

from collections.abc import Iterator

import numpy as np

from trackdown.core.arrays import Floats, Ints
from trackdown.pomdp.policies.small.backups import Backups
from trackdown.pomdp.policies.small.evaluation import Evaluated, Evaluator, Graph
from trackdown.pomdp.rows import dense_rows

_SINGLES_TRIED, _EDGES_BACKED_UP = 2, 48
# Every node is taken to have a trace of every state, so that edges which are never used still lead somewhere sensible.
_TRACE = 1e-12


class Moves:
    """Proposes graphs. Gains below `negligible` count as none."""

    def __init__(self, evaluator: Evaluator, negligible: float, rng: np.random.Generator) -> None:
        self._model, self._negligible, self._rng = evaluator.model, negligible, rng
        self.backups = Backups(evaluator)

    def improvements(self, now: Evaluated, least: float) -> Iterator[Graph]:
        """As in policy iteration, all nodes are backed up at once. In case that overshoots, ever fewer follow."""
        visits = now.visits + _TRACE
        better, earned = self.backups.best(visits, now.values)
        for chosen in _ever_fewer(earned - (visits * now.values).sum(axis=(1, 2)), least):
            actions, successors = now.graph.actions.copy(), now.graph.successors.copy()
            actions[chosen], successors[chosen] = better.actions[chosen], better.successors[chosen]
            yield Graph(actions, successors)

        scores = self._edge_scores(now)
        for chosen in _ever_fewer((scores.max(axis=2) - _along(scores, now.graph.successors)).ravel(), least):
            successors = now.graph.successors.copy()
            successors.flat[chosen] = scores.argmax(axis=2).flat[chosen]
            yield Graph(now.graph.actions, successors)

    def larger(self, now: Evaluated, count: int) -> Graph:
        """With up to `count` new nodes, each the backup of an edge's belief. Edges are drawn by what that gains."""
        graph, n_observations = now.graph, now.graph.successors.shape[1]
        traffic = self.backups.scores(now.visits + _TRACE, graph.actions, np.ones_like(now.values[:1])).ravel()
        edges = self._drawn(traffic, _EDGES_BACKED_UP)
        nodes, observations = np.divmod(edges, n_observations)
        children = [
            self.backups.child(now.visits[node], graph.actions[node], observation)
            for node, observation in zip(nodes, observations, strict=True)
        ]
        # An opening is an edge too, but one that no node has.
        openings = self._model.openings
        opening = self._drawn(openings.probabilities, 1)
        entering = np.outer(np.arange(now.values.shape[1]) == 0, dense_rows(openings._parts, opening))
        beliefs = np.array([*children, entering]) + _TRACE
        made, earned = self.backups.best(beliefs, now.values)
        present = now.values[np.append(graph.successors.flat[edges], now.starts[opening])]
        gains = np.maximum(earned - (beliefs * present).sum(axis=(1, 2)), 0)

        chosen = self._drawn(gains + self._negligible, count)
        successors = np.vstack([graph.successors, made.successors[chosen]])
        is_edge = chosen < len(edges)
        successors.flat[edges[chosen[is_edge]]] = now.size + np.flatnonzero(is_edge)
        return Graph(np.append(graph.actions, made.actions[chosen]), successors)

    def smaller(self, now: Evaluated, count: int) -> Iterator[Graph]:
        """Without `count` nodes, the least missed first. An edge that led to one goes to the best that is left."""
        scores, successors = self._edge_scores(now), now.graph.successors
        from_elsewhere = successors != np.arange(now.size)[:, None]
        missed = np.bincount(successors.ravel(), (_lead(scores, successors) * from_elsewhere).ravel(), now.size)
        missed += np.bincount(now.starts, _lead(now.by_opening[None], now.starts[None])[0], now.size)
        ranked = np.argsort(missed, kind="stable")
        for first in range(0, now.size - count + 1, count):
            kept = np.setdiff1d(ranked, ranked[first : first + count])
            numbers = np.full(now.size, -1)
            numbers[kept] = np.arange(len(kept))
            onward = numbers[successors[kept]]
            yield Graph(now.graph.actions[kept], np.where(onward < 0, scores[kept][:, :, kept].argmax(axis=2), onward))

    def shaken(self, now: Evaluated) -> Graph:
        """With a random action at one node, and some random edges: a way out of a local optimum."""
        actions, successors, rng = now.graph.actions.copy(), now.graph.successors.copy(), self._rng
        actions[rng.integers(now.size)] = rng.integers(self._model.n_actions)
        edges = rng.integers(successors.size, size=rng.integers(1, 2 + successors.shape[1]))
        successors.flat[edges] = rng.integers(now.size, size=len(edges))
        return Graph(actions, successors)

    def random(self, size: int) -> Graph:
        """Any graph of so many nodes."""
        actions = self._rng.integers(self._model.n_actions, size=size)
        return Graph(actions, self._rng.integers(size, size=(size, len(self._model.observations))))

    def _edge_scores(self, now: Evaluated) -> Floats:
        return self.backups.scores(now.visits + _TRACE, now.graph.actions, now.values)

    def _drawn(self, weights: Floats, count: int) -> Ints:
        """Up to `count` different indices, drawn by their weights."""
        held = np.flatnonzero(weights > 0)
        return held[np.argsort(np.log(self._rng.exponential(size=len(held))) - np.log(weights[held]))[:count]]


def _along(scores: Floats, successors: Ints) -> Floats:
    """(nodes, observations): the scores of the edges as they are."""
    return np.take_along_axis(scores, successors[:, :, None], axis=2)[:, :, 0]


def _lead(scores: Floats, successors: Ints) -> Floats:
    """(nodes, observations): how much each edge would lose by going to the best other node."""
    others = np.where(np.arange(scores.shape[2]) == successors[:, :, None], -np.inf, scores)
    return np.asarray(_along(scores, successors) - others.max(axis=2))


def _ever_fewer(gains: Floats, least: float) -> Iterator[Ints]:
    """All that gain, the best third of them, the best ninth and so on, then the best few alone; if they gain enough."""
    ranked = np.argsort(-gains, kind="stable")[: (gains > least / len(gains)).sum()]
    count, choices = len(ranked), []
    while count > 1:
        choices.append(ranked[:count])
        count //= 3
    return (chosen for chosen in [*choices, *ranked[:_SINGLES_TRIED, None]] if gains[chosen].sum() > least)
