"""Weighted particles: the bookkeeping that every particle filter shares."""

import logging
from collections.abc import Callable
from math import inf, log

import numpy as np

from trackdown.core import checks
from trackdown.core.arrays import Array, Floats, Ints, Seed, kernel_array
from trackdown.core.errors import InputError
from trackdown.core.jit import lean
from trackdown.core.seeding import generator
from trackdown.particles.resampling import Resampling, ancestors, check_method

_log = logging.getLogger(__name__)


class Cloud:
    """The base of the particle filters.

    Attributes
    ----------
    particles : (count, ...)
    step : int
        The step that the particles are about, from 0.
    log_likelihood : float
        The log of an unbiased estimate of the likelihood of all readings so far; -inf after a recovery.
    recoveries : int
        How often all weights vanished, so that the filter began again from its prior and that reading.
    """

    particles: Array

    def __init__(self, count: int, resampling: Resampling, threshold: float, rng: Seed) -> None:
        checks.fraction(threshold, "threshold")
        self.count = checks.whole_number(count, "count")
        self.step = self.recoveries = 0
        self.log_likelihood = 0.0
        self._resampling = check_method(resampling)
        self._threshold = threshold
        self._rng = generator(rng)
        self._observed = False
        self._weights, self._spare = np.empty((2, count))
        self._level()

    @property
    def weights(self) -> Floats:
        """The particles' weights, which add up to 1."""
        return self._weights / self._total

    @property
    def effective_size(self) -> float:
        """How many equally weighted particles would be as good."""
        return self._total**2 / self._squares

    def resample(self) -> None:
        """Draw equally weighted particles from the present ones."""
        self.particles = self.particles.take(ancestors(self._weights, self._total, self._resampling, self._rng), axis=0)
        self._level()

    def _votes(self, states: Array, n_states: int) -> Floats:
        votes = np.zeros(n_states)
        if not _add_votes(kernel_array(states, np.intp), self._weights, votes):
            raise InputError(f"particles must be {self.count} states from 0 to {n_states - 1}")
        return votes / self._total

    def _level(self) -> None:
        self._weights.fill(1.0)
        self._total = self._squares = float(self.count)

    def _advance(self, move: Callable[[Array], Array]) -> None:
        if self.effective_size < self._threshold * self.count:
            self.resample()
        self.particles = move(self.particles)
        self.step += 1
        self._observed = False

    def _weigh_by_table(self, factors: Floats, which: Ints, log_scale: float) -> bool:
        """Multiply by ``factors[which]``, each at most 1. If too little is left, change nothing and say False."""
        total, squares = _multiply(self._weights, self.count / self._total, factors, which, self._spare)
        if total < 1e-100:
            return False
        self.log_likelihood += log(total / self.count) + log_scale
        self._weights, self._spare, self._total, self._squares = self._spare, self._weights, total, squares
        self._observed = True
        return True

    def _weigh_by_logs(self, logs: Floats) -> bool:
        """Multiply by ``exp(logs)``. If nothing is left, change nothing and say False."""
        peak = float(logs.max())
        if peak == -inf or self._weigh_by_table(np.exp(logs - peak), _EACH_ITS_OWN, peak):
            return peak > -inf
        # The reading favours particles that had next to no weight, so the two must meet in logarithms.
        with np.errstate(divide="ignore"):
            joint = logs + np.log(self.weights * self.count)
        if joint.max() == -inf:
            return False
        self._level()
        return self._weigh_by_logs(joint)

    def _begin_again(self, particles: Array) -> None:
        _log.debug("All particles lost their weight at step %d; beginning again from the prior", self.step)
        self.particles = particles
        self.log_likelihood = -inf
        self._observed = True
        self.recoveries += 1
        self._level()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.count} particles, step={self.step}, recoveries={self.recoveries})"


_EACH_ITS_OWN = np.empty(0, dtype=np.intp)


@lean
def _add_votes(states: Ints, weights: Floats, votes: Floats) -> bool:
    for i in range(min(len(states), len(weights))):
        state = np.uint64(states[i])
        if state >= len(votes):
            return False
        votes[state] += weights[i]
    return len(states) == len(weights)


@lean
def _multiply(weights: Floats, scale: float, factors: Floats, which: Ints, products: Floats) -> tuple[float, float]:
    total = squares = 0.0
    if len(which):
        for i in range(len(weights)):
            products[i] = factors[np.uint64(which[i])]
    else:
        for i in range(len(weights)):
            products[i] = factors[i]
    for i in range(len(weights)):
        products[i] = product = weights[i] * scale * (products[i] if products[i] > 0 else 0.0)
        total += product
        squares += product * product
    return total, squares
