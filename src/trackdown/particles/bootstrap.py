"""A bootstrap filter over the user's own functions."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Array, Floats, Seed
from trackdown.core.errors import ImpossibleEvidenceError, InputError
from trackdown.core.reading import checks
from trackdown.hmm.reading.containers import Observation, Observations
from trackdown.particles.backward import Generation, sample_backwards
from trackdown.particles.particle_set import ParticleSet
from trackdown.particles.resampling import Resampling
from trackdown.particles.series import ParticleMoments, check_unbroken, is_blank, outcome, read_steps

# Each takes the step as well, if the filter is `timed`.
Move: TypeAlias = (
    Callable[[Array, np.random.Generator], ArrayLike] | Callable[[Array, np.random.Generator, int], ArrayLike]
)
LogLikelihoodFunction: TypeAlias = Callable[[Array, Any], ArrayLike] | Callable[[Array, Any, int], ArrayLike]
LogTransition: TypeAlias = Callable[[Array, Array], ArrayLike] | Callable[[Array, Array, int], ArrayLike]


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
    timed : bool
        Whether `move`, `log_likelihoods` and `smooth`'s `log_transition` take the step as a third argument. The first
        observation is at step 0, and a move is given the step that it leads into.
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
        move: Move,
        log_likelihoods: LogLikelihoodFunction,
        count: int = 1000,
        *,
        timed: bool = False,
        resampling: Resampling = "systematic",
        threshold: float = 0.5,
        rng: Seed = None,
    ) -> None:
        super().__init__(count, resampling, threshold, rng)
        self._start, self._move, self._log_likelihoods = start, move, log_likelihoods
        self._timed = timed
        self.particles = self._first_particles()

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
        self._advance(self._moved)

    def update(self, observation: Observation) -> None:
        """Take the next step's observation.

        Parameters
        ----------
        observation
            Whatever `log_likelihoods` takes. The first is about step 0. None and NaN are missing, and so is a vector
            or a dict of nothing else. One that is partly missing goes to `log_likelihoods` as it is.
        """
        if self._observed:
            self.predict()
        if not is_blank(observation) and not self._weigh_by_logs(self._logs(self.particles, observation)):
            fresh = self._first_particles()
            if (logs := self._logs(fresh, observation)).max() == -np.inf:
                raise ImpossibleEvidenceError(self.step)
            self._begin_again(fresh)
            self._weigh_by_logs(logs)
        self._observed = True

    def filter(self, observations: Observations) -> ParticleMoments[Self]:
        """Filter a whole series, from `start`. This filter stays where it is; the result has the `final` one.

        Parameters
        ----------
        observations
            A list, array or series with what `update` takes for each step. A table's row is passed as a dict.

        Returns
        -------
        ParticleMoments
            Each step's, given the observations up to and including it.
        """
        steps, rows = read_steps(observations)
        running, means, variances, sizes = self._afresh(), [], [], []
        for observation in steps:
            running.update(observation)
            means.append(running.mean)
            variances.append(running.variance)
            sizes.append(running.effective_size)
        return ParticleMoments(means=np.array(means), variances=np.array(variances), **outcome(running, sizes, rows))

    def smooth(
        self, observations: Observations, log_transition: LogTransition, *, paths: int = 1000, proposals: int = 5
    ) -> ParticleMoments[Self]:
        """Smooth a whole series, from `start`, by forward filtering and backward sampling.

        A step's time follows ``count + paths * proposals``. The particles of all steps are kept until the end.

        Parameters
        ----------
        observations
            As for `filter`.
        log_transition : callable
            ``log_transition(before, after)`` returns the log-density with which `move` takes each particle of `before`
            to the one beside it in `after`. Terms that do not depend on `before` may be left out.
        paths : int
            How many to draw.
        proposals : int
            The Metropolis-Hastings moves of each path at each step. With more, paths share fewer of their particles.

        Returns
        -------
        ParticleMoments
            Each step's, given all observations, and the `paths`.

        References
        ----------
        P. Bunch and S. Godsill, "Improved particle approximations to the joint smoothing distribution using Markov
        chain Monte Carlo", IEEE Transactions on Signal Processing 61(4), 2013.
        """
        paths, proposals = checks.whole_number(paths, "paths"), checks.whole_number(proposals, "proposals")
        if not callable(log_transition):
            raise InputError("log_transition must be a function of the particles before and after a move")
        steps, rows = read_steps(observations)
        running, history, sizes = self._afresh(), [], []
        for observation in steps:
            running.update(observation)
            check_unbroken(running)
            history.append(Generation(running.particles.copy(), running.weights, running._parents))
            sizes.append(running.effective_size)
        densities = partial(self._densities, log_transition, "log_transition")
        drawn = sample_backwards(history, densities, paths, proposals, self._rng)
        return ParticleMoments(means=drawn.mean(0), variances=drawn.var(0), **outcome(running, sizes, rows, drawn))

    def _first_particles(self) -> Array:
        return self._checked(self._start(self.count, self._rng), "start")

    def _call(self, function: Callable[..., ArrayLike], particles: Array, other: object, step: int) -> ArrayLike:
        return function(particles, other, step) if self._timed else function(particles, other)

    def _moved(self, particles: Array) -> Array:
        return self._checked(self._call(self._move, particles, self._rng, self.step + 1), "move")

    def _checked(self, result: ArrayLike, function: str) -> Array:
        particles = np.asarray(result)
        if particles.shape[:1] != (self.count,):
            raise InputError(f"{function} must return {self.count} particles, but returned shape {particles.shape}")
        return particles

    def _logs(self, particles: Array, observation: Observation) -> Floats:
        return self._densities(self._log_likelihoods, "log_likelihoods", particles, observation, self.step)

    def _densities(
        self, function: Callable[..., ArrayLike], name: str, particles: Array, other: object, step: int
    ) -> Floats:
        """What one of the user's log-densities returns, checked."""
        logs = checks.numbers(self._call(function, particles, other, step), name, copy=None)
        if logs.shape != (len(particles),):
            raise InputError(f"{name} must return shape ({len(particles)},), not {logs.shape}")
        if not logs[logs.argmax()] < np.inf:
            raise InputError(f"step {step}: {name} returned {logs.max()}")
        return logs
