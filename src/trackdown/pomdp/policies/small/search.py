"""Search for the smallest controller that earns a target, by iterated local search.

To find the best controller of a given size is NP-hard (Meuleau, Kim, Kaelbling and Cassandra 1999), so this is a
heuristic. It starts from ever more of the policy's most used alpha vectors, until their graph, improved, earns the
target. It takes nodes away for as long as that holds. Then it tries again and again for one node fewer: by adding nodes
and removing others, by random changes, and from new starts. A graph counts as good only by its exact value.
"""

import time
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from trackdown.core.display.words import counted
from trackdown.core.running.progress import Progress
from trackdown.pomdp.policies.small.evaluation import Evaluated, Evaluator, Graph
from trackdown.pomdp.policies.small.moves import Moves
from trackdown.pomdp.policies.small.seeds import Seeds

if TYPE_CHECKING:
    from trackdown.pomdp.policies.policy import Policy

# The search gives up after so many attempts in a row that bring it no closer.
_PATIENCE = 100
_REMOVALS_TRIED, _TINY = 3, 4
# A gain counts if it is at least this share of the distance to the target.
_LEAST_SHARE = 0.003


class _OutOfTimeError(Exception):
    """The search must stop."""


class Search:
    """Keeps the best controller that it has met of each size. Gains below `negligible` count as none."""

    def __init__(
        self, policy: "Policy", target: float, negligible: float, max_nodes: int, rng: np.random.Generator
    ) -> None:
        self._policy, self._target = policy, target
        self._max_nodes, self._rng = max_nodes, rng
        self.evaluator = Evaluator(policy.model, policy.horizon)
        # However much may be lost, the penalty for an action that is not available must count.
        self._negligible = min(negligible, _LEAST_SHARE * self.evaluator.penalty)
        self._moves = Moves(self.evaluator, self._negligible, rng)
        self._best: dict[int, Evaluated] = {}
        self.timed_out = True

    def run(self, seconds: float, progress: Progress) -> Evaluated:
        """The smallest controller found that earns the target; or if there is none, the best."""
        self._began, self._seconds, self._progress = time.perf_counter(), seconds, progress
        with suppress(_OutOfTimeError):
            self._search()
            self.timed_out = False
        return self.evaluator.exact(self._answer().graph)

    def _search(self) -> None:
        model = self._policy.model
        for action in range(model.n_actions):
            self._evaluated(Graph(np.array([action]), np.zeros((1, len(model.observations)), np.intp)))
        if self._goal() == 0:
            return
        self._seeds = Seeds(self._policy, self._moves.backups, self._rng)
        size = 1
        while not self._is_met() and size < min(len(self._seeds), self._max_nodes):
            size = min(2 * size, self._max_nodes)
            self._descend(self._improved(self._seeds.most_visited(size)))

        failures = 0
        while failures < _PATIENCE and self._goal() > 0:
            goal, nearest = self._goal(), self._nearest().value
            if failures == 0:
                self._climbed(self._answer(), to_the_top=True)
            self._descend(self._attempt())
            is_closer = self._goal() < goal or self._nearest().value > nearest + self._negligible
            failures = 0 if is_closer else failures + 1

    def _attempt(self) -> Evaluated:
        """Another local optimum, near the best that is small enough or the smallest that is good enough."""
        rng, moves = self._rng, self._moves
        now = self._answer() if rng.random() < 0.3 else self._nearest()
        kind = rng.choice(["grow", "shake", "restart"], p=[0.55, 0.35, 0.1])
        if kind == "restart":
            return self._improved(self._seeds.most_visited(int((now.size + 1) * rng.uniform(1, 2)), noise=1.0))
        if kind == "shake":
            # Among tiny controllers, the best may be nowhere near the others.
            is_fresh = self._goal() <= _TINY and rng.random() < 0.7
            return self._improved(moves.random(self._goal()) if is_fresh else moves.shaken(now))
        for _ in range(rng.integers(1, 4)):
            now = self._improved(moves.larger(now, 1 + now.size // (10 if self._is_met() else 4)))
        return now

    def _descend(self, now: Evaluated) -> None:
        """Take nodes away until the controller is small enough to be news, and no longer earns the target."""
        while now.size > max(self._goal(), 1):
            count = max(1, now.size // 8 if now.value >= self._target else (now.size - self._goal()) // 2)
            tried = islice(self._moves.smaller(now, count), _REMOVALS_TRIED)
            now = self._climbed(max(map(self._evaluated, tried), key=lambda each: each.value))

    def _improved(self, graph: Graph) -> Evaluated:
        return self._climbed(self._evaluated(graph))

    def _climbed(self, now: Evaluated, *, to_the_top: bool = False) -> Evaluated:
        """Take the first improvement that is one, until none is or the controller is the best answer yet."""
        while to_the_top or now.value < self._target or now.size > self._goal() + 1:
            least = max(self._negligible, _LEAST_SHARE * min(abs(self._target - now.value), self.evaluator.penalty))
            proposed = (self._evaluated(graph, now) for graph in self._moves.improvements(now, least))
            better = next((each for each in proposed if each.value > now.value + least / 2), None)
            if better is None:
                break
            now = better
        return now

    def _evaluated(self, graph: Graph, near: Evaluated | None = None) -> Evaluated:
        if self._best:
            used = (time.perf_counter() - self._began) / self._seconds
            if used >= 1:
                raise _OutOfTimeError
            found = f": {counted(self._goal() + 1, 'node')}" if self._is_met() else ""
            self._progress(f"Searching for a small controller{found}", int(1000 * used), 1000)
        new = self.evaluator.estimate(graph, self._negligible / 3, near)
        if self._is_record(new) and new.value >= self._target and not new.exact:
            new = self.evaluator.exact(graph)
        if self._is_record(new) and not self.evaluator.can_be_followed(new):
            new.value = min(new.value, self._target) - self.evaluator.penalty
        if self._is_record(new):
            self._best[new.size] = new
        return new

    def _is_record(self, new: Evaluated) -> bool:
        """Whether it is the best of its size, and that size can still be the answer's."""
        old = self._best.get(new.size)
        return new.size <= min(self._goal() + 1, self._max_nodes) and (old is None or new.value > old.value)

    def _good_sizes(self) -> list[int]:
        return [size for size, best in self._best.items() if best.value >= self._target]

    def _is_met(self) -> bool:
        return bool(self._good_sizes())

    def _goal(self) -> int:
        """The most nodes that a better answer can have."""
        return min(self._good_sizes(), default=self._max_nodes + 1) - 1

    def _nearest(self) -> Evaluated:
        """The best controller within the goal's size. Of those that are as good, it is the smallest."""
        sizes = [size for size in sorted(self._best) if size <= max(self._goal(), 1)]
        most = max(self._best[size].value for size in sizes)
        return next(self._best[size] for size in sizes if self._best[size].value >= most - self._negligible)

    def _answer(self) -> Evaluated:
        return self._best[self._goal() + 1] if self._is_met() else self._nearest()
