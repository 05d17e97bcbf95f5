"""A bootstrap filter over the user's own functions."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Array, Floats, Seed
from trackdown.core.errors import ImpossibleEvidenceError, InputError
from trackdown.core.reading import checks
from trackdown.hmm.reading.containers import Observation
from trackdown.particles.particle_set import ParticleSet
from trackdown.particles.resampling import Resampling

LogLikelihoodFunction: TypeAlias = Callable[[Array, Any], ArrayLike]


class BootstrapFilter(ParticleSet):
    """Follow any state that fits in an array. Each function acts on all particles at once.

    If all weights vanish, the filter draws from `start` again and weighs those particles by the reading.
    If none of them fits it either, it raises `ImpossibleEvidenceError` and ignores the reading.

    Parameters
    ----------
    start : callable
        ``start(count, rng)`` draws particles for the state at the first observation.
    move : callable
        ``move(particles, rng)`` draws their successors.
    log_likelihoods : callable
        ``log_likelihoods(particles, observation)`` returns one for each particle.
    count : int
        How many particles.
    resampling : {"systematic", "stratified", "residual", "multinomial"}
    threshold : float
        Resample when the effective size is below this share of `count`.
    rng : int or numpy.random.Generator, optional

    References
    ----------
    N. J. Gordon, D. J. Salmond and A. F. M. Smith, "Novel approach to nonlinear/non-Gaussian Bayesian state
    estimation", IEE Proceedings F 140(2), 1993.
    """

    def __init__(
        self,
        start: Callable[[int, np.random.Generator], ArrayLike],
        move: Callable[[Array, np.random.Generator], ArrayLike],
        log_likelihoods: LogLikelihoodFunction,
        count: int = 1000,
        *,
        resampling: Resampling = "systematic",
        threshold: float = 0.5,
        rng: Seed = None,
    ) -> None:
        super().__init__(count, resampling, threshold, rng)
        self._start, self._move, self._log_likelihoods = start, move, log_likelihoods
        self.particles = self._checked(start(count, self._rng), "start")

    @property
    def mean(self) -> Floats:
        """The weighted mean of the particles."""
        return np.asarray(np.einsum("i,i...->...", self._plain_weights(), self.particles) / self._total)

    @property
    def variance(self) -> Floats:
        """The weighted variance of each of their components."""
        return np.asarray(np.einsum("i,i...->...", self.weights, (self.particles - self.mean) ** 2))

    def predict(self) -> None:
        """Let one step pass."""
        self._advance(lambda particles: self._checked(self._move(particles, self._rng), "move"))

    def update(self, observation: Observation) -> None:
        """Take the next step's observation, or None if there is none.

        Parameters
        ----------
        observation
            Whatever `log_likelihoods` takes. The first is about step 0.
        """
        if self._observed:
            self.predict()
        if observation is not None and not self._weigh_by_logs(self._logs(self.particles, observation)):
            fresh = self._checked(self._start(self.count, self._rng), "start")
            if (logs := self._logs(fresh, observation)).max() == -np.inf:
                raise ImpossibleEvidenceError(self.step)
            self._begin_again(fresh)
            self._weigh_by_logs(logs)
        self._observed = True

    def _checked(self, result: ArrayLike, function: str) -> Array:
        particles = np.asarray(result)
        if particles.shape[:1] != (self.count,):
            raise InputError(f"{function} must return {self.count} particles, but returned shape {particles.shape}")
        return particles

    def _logs(self, particles: Array, observation: Observation) -> Floats:
        logs = checks.numbers(self._log_likelihoods(particles, observation), "log_likelihoods", copy=None)
        if logs.shape != (self.count,):
            raise InputError(f"log_likelihoods must return shape ({self.count},), not {logs.shape}")
        if not logs[logs.argmax()] < np.inf:
            raise InputError(f"step {self.step}: log_likelihoods returned {logs.max()}")
        return logs
