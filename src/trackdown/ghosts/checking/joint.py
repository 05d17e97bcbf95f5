"""The exact belief about ghosts that depend on each other, from a table of all their placings."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Floats
from trackdown.core.errors import InputError
from trackdown.ghosts.checking.updates import Reference, likelihoods
from trackdown.ghosts.world.game import View
from trackdown.ghosts.world.maze import MOVES
from trackdown.ghosts.world.rules import Rules, mechanics_of

MAX_PLACINGS = 250_000


class ExactJoint:
    """The forward algorithm over the placings of dispersing ghosts, until the first capture."""

    def __init__(self, rules: Rules) -> None:
        if rules.jail**rules.n_ghosts > MAX_PLACINGS:
            raise InputError(
                f"the exact belief about {rules.n_ghosts} dispersing ghosts on {rules.jail} cells needs over "
                f"{MAX_PLACINGS:,} placings; check with fewer ghosts or cells, such as two ghosts in the cellar"
            )
        self._rules = rules
        self._placings = np.indices([rules.jail] * rules.n_ghosts).reshape(rules.n_ghosts, -1).T
        self._turns = [self._turn(ghost) for ghost in range(rules.n_ghosts)]

    def _turn(self, ghost: int) -> sparse.csr_array:
        """The transition from placing to placing, when one ghost moves."""
        rules, (motion, _) = self._rules, mechanics_of(self._rules)
        count, cells = len(self._placings), self._placings[:, ghost, None]
        targets = rules.maze.targets[cells[:, 0]]
        stride = rules.jail ** (rules.n_ghosts - 1 - ghost)
        successors = np.arange(count)[:, None] + np.where(targets < 0, 0, targets - cells) * stride
        probabilities = motion.probabilities_among(self._placings, ghost, rules.maze.hunter)
        indptr = len(MOVES) * np.arange(count + 1)
        return sparse.csr_array((probabilities.ravel(), successors.ravel(), indptr), (count, count))

    def beliefs(self, views: Sequence[View], reference: Reference) -> Iterator[Floats]:
        """For each view before the first capture, the belief about each ghost over the cells."""
        weights = np.ones(len(self._placings))
        for number, view in enumerate(views):
            if None in view.readings:
                return
            if number:
                if reference == "exact":
                    weights[(self._placings == view.hunter).any(axis=1)] = 0
                for turn in self._turns:
                    weights = weights @ turn
            for likelihood, cells in zip(likelihoods(self._rules, [view], reference), self._placings.T, strict=True):
                weights *= likelihood[cells]
            weights /= weights.sum()
            yield np.array([np.bincount(cells, weights) for cells in self._placings.T])
