"""The parts of a state-space model: a belief to start from, how the state moves, and what is measured."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Floats, Ints
from trackdown.core.errors import InputError
from trackdown.core.reading import checks


def _shaped(values: ArrayLike, shape: tuple[int, ...], name: str) -> Floats:
    """A copy with the shape, to which the values must broadcast."""
    array = checks.finite(values, name)
    try:
        return np.array(np.broadcast_to(array, shape), np.float64, order="C")
    except ValueError:
        raise InputError(f"{name} must have the shape {shape}, not {np.shape(array)}") from None


def _covariances(values: ArrayLike, shape: tuple[int, ...], name: str) -> Floats:
    if np.shape(values)[-2:] != shape[-2:]:
        raise InputError(f"{name} must be {shape[-2]} x {shape[-1]}, not of shape {np.shape(values)}")
    matrices = _shaped(values, shape, name)
    sizes = np.sqrt(np.abs(np.diagonal(matrices, axis1=1, axis2=2)))
    limits = sizes[:, :, None] * sizes[:, None, :]
    is_symmetric = (np.abs(matrices - matrices.swapaxes(1, 2)) <= 1e-6 * limits).all()
    if not is_symmetric or (np.abs(matrices) > 1.001 * limits).any() or (np.einsum("kii->ki", matrices) < 0).any():
        raise InputError(f"{name} must be symmetric, with no negative variance and no correlation above 1")
    return matrices


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Mixture:
    """A belief that is a weighted sum of Gaussians.

    Parameters
    ----------
    means : (n,) or (components, n) array
    covariances : (n, n) or (components, n, n) array
    weights : (components,) array, optional
        By default they are equal.
    """

    means: Floats
    covariances: Floats
    weights: Floats

    def __init__(self, means: ArrayLike, covariances: ArrayLike, weights: ArrayLike = 1.0) -> None:
        count, n = np.atleast_2d(means).shape[:2]
        shares = _shaped(weights, (count,), "the weights")
        if not n or not (shares > 0).all():
            raise InputError("a mixture needs a state of at least one number, and weights above zero")
        object.__setattr__(self, "means", _shaped(means, (count, n), "the means"))
        object.__setattr__(self, "covariances", _covariances(covariances, (count, n, n), "the covariances"))
        object.__setattr__(self, "weights", shares / shares.sum())

    @classmethod
    def _mended(cls, means: Floats, covariances: Floats, weights: Floats) -> "Mixture":
        """A filter's own result, less the rounding that the checks would object to when it is saved and read again."""
        sizes = np.sqrt(np.abs(np.einsum("kii->ki", covariances)))
        limits = sizes[:, :, None] * sizes[:, None, :]
        mended = np.where(
            np.eye(means.shape[1]), limits, ((covariances + covariances.swapaxes(1, 2)) / 2).clip(-limits, limits)
        )
        mixture = object.__new__(cls)
        vars(mixture).update(means=means, covariances=mended, weights=weights)
        return mixture

    def __repr__(self) -> str:
        return f"Mixture(components={len(self.weights)}, dimensions={self.means.shape[1]})"


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Dynamics:
    r"""How the state moves into each step: $x_t = F_t x_{t-1} + w_t$, where $w_t$ has the covariance $Q_t$.

    The state may end in numbers that each move alone, such as sensors' biases. They cost much less than others.

    Parameters
    ----------
    steps : int
        How many there are. The belief to start from is that before the first.
    transition, noise : (m, m) or (steps, m, m) array
        $F$ and $Q$ for the first m numbers of the state.
    decay, renewal : (k,) or (steps, k) array, optional
        The diagonals of $F$ and $Q$ for its last k numbers.
    turning : float or (steps,) array
        The variance of a small random angle, in radians, by which each step also turns one vector of the state.
    turned : int
        Where that vector's x is, with its y next. By default it is a velocity that follows a position.
    """

    transition: Floats
    noise: Floats
    decay: Floats
    renewal: Floats
    turning: Floats
    turned: int

    def __init__(
        self,
        steps: int,
        transition: ArrayLike,
        noise: ArrayLike,
        *,
        decay: ArrayLike = (),
        renewal: ArrayLike = 0.0,
        turning: ArrayLike = 0.0,
        turned: int = 2,
    ) -> None:
        checks.whole_number(steps, "steps")
        if np.ndim(transition) < 2 or np.shape(transition)[-1] != np.shape(transition)[-2] or not np.ndim(decay):
            raise InputError("the transition must be a square matrix, and the decay a vector, or one for each step")
        m, k = np.shape(transition)[-1], np.shape(decay)[-1]
        object.__setattr__(self, "transition", _shaped(transition, (steps, m, m), "the transition"))
        object.__setattr__(self, "noise", _covariances(noise, (steps, m, m), "the noise"))
        object.__setattr__(self, "decay", _shaped(decay, (steps, k), "the decay"))
        object.__setattr__(self, "renewal", _shaped(renewal, (steps, k), "the renewal"))
        object.__setattr__(self, "turning", _shaped(turning, (steps,), "the turning"))
        object.__setattr__(self, "turned", checks.whole_number(turned, "turned", least=0))
        if (self.renewal < 0).any() or (self.turning < 0).any():
            raise InputError("the renewal and the turning are variances, and cannot be negative")
        if self.turning.any() and turned + 2 > m:
            raise InputError(f"the vector that is turned must be among the first {m} numbers of the state")

    def __repr__(self) -> str:
        return f"Dynamics(steps={len(self.decay)}, dimensions={self.transition.shape[1] + self.decay.shape[1]})"


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Measurements:
    r"""Single numbers, with independent errors. A step may have any number of them.

    Each is $h \cdot x$ plus noise. One with an anchor $a$ also has the distance from it to the position $(x_0, x_1)$:

    $$y = h \cdot x + (1 + x_s) \sqrt{(x_0 - a_0)^2 + (x_1 - a_1)^2 + a_2^2} + e$$

    Parameters
    ----------
    steps : (count,) array of int
        The step of each, in order.
    values, variances : (count,) array
        $y$, and the variance of $e$.
    coefficients : (n,) or (count, n) array
        $h$.
    anchors : (count, 3) array, optional
        $a$, or NaN for a measurement that has none.
    stretch : int, optional
        $s$, the place in the state of the share by which all distances are too long.
    """

    steps: Ints
    values: Floats
    variances: Floats
    coefficients: Floats
    anchors: Floats
    stretch: int | None
    _is_linear: bool

    def __init__(
        self,
        steps: ArrayLike,
        values: ArrayLike,
        variances: ArrayLike,
        coefficients: ArrayLike,
        *,
        anchors: ArrayLike | None = None,
        stretch: int | None = None,
    ) -> None:
        given, count = np.asarray(steps), np.size(steps)
        if given.ndim != 1 or (
            count and (given.dtype.kind not in "iu" or given[0] < 0 or (given[1:] < given[:-1]).any())
        ):
            raise InputError("the measurements' steps must be whole numbers from 0, in order")
        n = np.shape(np.atleast_1d(coefficients))[-1]
        places = np.full((count, 3), np.nan) if anchors is None else np.array(anchors, np.float64, order="C")
        if places.shape != (count, 3) or not (np.isfinite(places).all(axis=1) | np.isnan(places).all(axis=1)).all():
            raise InputError("each measurement needs an anchor of three numbers, or of three NaN")
        if (anchors is not None and n < 2) or (stretch is not None and stretch not in range(2, n)):
            raise InputError("with anchors, the state begins with x and y, and the stretch is a later place in it")
        object.__setattr__(self, "steps", given.astype(np.intp))
        object.__setattr__(self, "values", _shaped(values, (count,), "the values"))
        object.__setattr__(self, "variances", _shaped(variances, (count,), "the variances"))
        object.__setattr__(self, "coefficients", _shaped(coefficients, (count, n), "the coefficients"))
        object.__setattr__(self, "anchors", places)
        object.__setattr__(self, "stretch", stretch)
        object.__setattr__(self, "_is_linear", anchors is None)
        if not (self.variances > 0).all():
            raise InputError("the measurements' variances must be above zero")

    def __repr__(self) -> str:
        return f"Measurements(count={len(self.values)})"
