"""Filter, smooth, or only weigh a series of measurements."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Floats, Ints
from trackdown.core.errors import InputError
from trackdown.core.reading import checks
from trackdown.kalman.backward import backward
from trackdown.kalman.forward import WIDEST_BELIEF, Components, History, Observed, forward
from trackdown.kalman.gaussians import Steps
from trackdown.kalman.model import Dynamics, Measurements, Mixture

_MOST_COMPONENTS = 48


@dataclass(frozen=True, eq=False)
class Posterior:
    """The belief at each step, as a sum of Gaussians.

    Attributes
    ----------
    log_likelihood : float
        Of all the measurements.
    errors : (measurements,) array
        How far each was from what the earlier ones predicted, in standard deviations.
    last : Mixture
        The belief after the last step. Start from it to go on.
    alarm : (float, float)
        How near the filter is to counting its target as lost. Pass it on with `last`.
    bounds : (steps + 1,) array
        The components of step t are those at ``bounds[t]:bounds[t + 1]`` in the next three.
    weights, component_means, component_covariances : array
        Of shapes (components,), (components, n) and (components, n, n).
    """

    log_likelihood: float
    errors: Floats = field(repr=False)
    last: Mixture = field(repr=False)
    alarm: tuple[float, float] = field(repr=False)
    bounds: Ints = field(repr=False)
    weights: Floats = field(repr=False)
    component_means: Floats = field(repr=False)
    component_covariances: Floats = field(repr=False)

    @cached_property
    def means(self) -> Floats:
        """The mean at each step, (steps, n)."""
        return np.add.reduceat(self.weights[:, None] * self.component_means, self.bounds[:-1])

    @cached_property
    def covariances(self) -> Floats:
        """The covariance at each step, (steps, n, n)."""
        apart = self.component_means - np.repeat(self.means, np.diff(self.bounds), axis=0)
        about_mean = self.component_covariances + apart[:, :, None] * apart[:, None, :]
        return np.add.reduceat(self.weights[:, None, None] * about_mean, self.bounds[:-1])


def filter(
    start: Mixture,
    dynamics: Dynamics,
    measurements: Measurements,
    *,
    gate: float = np.inf,
    alarm: tuple[float, float] = (0, 0),
) -> Posterior:
    """The belief at each step, given the measurements up to it.

    Without anchors or a gate this is a Kalman filter for each Gaussian, and exact. Distances are linearised, after a
    Gaussian that is too wide for that has been split, so a target can be found from no guess at all.

    Parameters
    ----------
    start : Mixture
        The belief before the first step.
    dynamics : Dynamics
    measurements : Measurements
    gate : float
        A measurement that is further off than so many standard deviations counts for less, the further it is. If half
        do, the position, which is the first two numbers of the state, is looked for anew.
    alarm : (float, float)
        From the `Posterior` that this call goes on from.

    Returns
    -------
    Posterior

    References
    ----------
    Alspach and Sorenson (1972), "Nonlinear Bayesian estimation using Gaussian sum approximations".

    Examples
    --------
    >>> still = Dynamics(2, transition=[[1]], noise=[[0]])
    >>> filter(Mixture([0], [[1]]), still, Measurements([0, 1], [3, 6], variances=1, coefficients=[1])).means
    array([[1.5],
           [3. ]])
    """
    return _posterior(_forward(start, dynamics, measurements, gate, alarm, keep=True))


def smooth(
    start: Mixture,
    dynamics: Dynamics,
    measurements: Measurements,
    *,
    gate: float = np.inf,
    alarm: tuple[float, float] = (0, 0),
) -> Posterior:
    """The belief at each step, given all the measurements.

    Parameters
    ----------
    start, dynamics, measurements, gate, alarm
        As for `filter`.

    Returns
    -------
    Posterior

    References
    ----------
    Rauch, Tung and Striebel (1965), "Maximum likelihood estimates of linear dynamic systems".
    """
    run = _forward(start, dynamics, measurements, gate, alarm, keep=True)
    backward(run.steps, run.history, len(run.bank.logs))
    return _posterior(run)


def log_likelihood(start: Mixture, dynamics: Dynamics, measurements: Measurements, *, gate: float = np.inf) -> float:
    """The log-density of all the measurements. It keeps no beliefs, so it suits a search for a model's parameters.

    Parameters
    ----------
    start, dynamics, measurements, gate
        As for `filter`.

    Returns
    -------
    float
    """
    return _forward(start, dynamics, measurements, gate, (0, 0), keep=False).log_likelihood


class _Run(NamedTuple):
    steps: Steps
    history: History
    bank: Components
    kept: int
    alarm: Floats
    errors: Floats
    log_likelihood: float


def _room_for(count: int, n: int) -> Components:
    return Components(np.empty(count), np.empty((count, n)), np.empty((count, n, n)), np.empty(count, np.intp))


def _forward(
    start: Mixture, dynamics: Dynamics, seen: Measurements, gate: float, alarm: tuple[float, float], *, keep: bool
) -> _Run:
    (count, n), length = start.means.shape, len(dynamics.decay)
    sizes = n, dynamics.transition.shape[1] + dynamics.decay.shape[1], seen.coefficients.shape[1]
    if len(set(sizes)) > 1:
        raise InputError(
            "the start, the dynamics and the measurements have states of {}, {} and {} numbers".format(*sizes)
        )
    if len(seen.steps) and seen.steps[-1] >= length:
        raise InputError(f"a measurement is at step {seen.steps[-1]}, and the dynamics end at {length - 1}")
    if not gate >= 1:
        raise InputError(f"the gate must be at least 1, not {gate}")
    alarms = checks.finite(alarm, "alarm")
    if alarms.shape != (2,) or alarms.min() < 0 or (n < 2 and alarms[1]):
        raise InputError(f"the alarm must be that of an earlier Posterior of this model, not {alarm}")
    most = count if np.isnan(seen.anchors).all() else max(count, _MOST_COMPONENTS)
    bank = _room_for(most, n)
    bank.logs[:count] = np.log(start.weights)
    bank.means[:count], bank.covariances[:count] = start.means, start.covariances
    steps = Steps(
        dynamics.transition, dynamics.noise, dynamics.decay, dynamics.renewal, dynamics.turning, dynamics.turned
    )
    bounds = np.searchsorted(seen.steps, np.arange(length + 1))
    arrays = seen.values, seen.variances, seen.coefficients, seen.anchors
    observed = Observed(bounds, *arrays, seen.stretch or 0, float(gate), seen._is_linear)
    room = keep * most * length  # Memory that is never written costs nothing.
    history = History(np.zeros(length + 1, np.intp), _room_for(room, n), np.empty(room, np.intp), np.empty(length))
    errors = np.empty(len(seen.values))
    total, count = forward(steps, observed, bank, count, alarms, history, errors)
    if count < 0:
        raise InputError(
            f"at measurement {-1 - count} the belief's variance is over {WIDEST_BELIEF:.0e} times the measurement's, "
            "and rounding would spoil the result; give the start or the dynamics' noise a smaller covariance"
        )
    return _Run(steps, history, bank, count, alarms, errors, total)


def _posterior(run: _Run) -> Posterior:
    bank, bounds = run.bank, run.history.bounds
    weights = np.exp(bank.logs[: run.kept])
    held = np.flatnonzero(weights)
    last = Mixture._mended(bank.means[held], bank.covariances[held], weights[held])
    logs, means, covariances, _ = run.history.components
    alarm, used = (run.alarm.item(0), run.alarm.item(1)), slice(bounds[-1])
    return Posterior(
        run.log_likelihood, run.errors, last, alarm, bounds, np.exp(logs[used]), means[used], covariances[used]
    )
