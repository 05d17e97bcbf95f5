"""Where one of many polynomials first turns positive, by subdivision of their Bernstein forms.

On an interval, a polynomial lies below its largest Bernstein coefficient, and the last one is its value at the end.
It changes sign no more often than those coefficients do. De Casteljau's triangle gives the forms on the two halves.

Each row of an array is a polynomial. Floats are quick, and Python's integers make the answer exact.
"""

from functools import lru_cache
from math import comb, lcm

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints

# Floats just below 1 are so far apart.
RESOLUTION = 2.0**-53


def first_rise(coefficients: Array, start: float = 0.0, resolution: float = RESOLUTION) -> float | None:
    """The first multiple of `resolution` after `start`, and up to 1, at which a polynomial is positive.

    The `coefficients` go from the constant upward.
    """

    def search(rows: Ints, forms: Array, low: float, width: float) -> float | None:
        may_rise = (forms > 0).any(axis=1)
        rows, forms = rows[may_rise], forms[may_rise]
        if not len(rows):
            return None
        if width <= resolution:
            return low + width if (forms[:, -1] > 0).any() else None
        if forms.dtype == object and low >= start and _rise_once(forms):
            return _bisect(coefficients[rows], low, width, resolution)
        half = width / 2
        left, right = _halves(forms)
        found = search(rows, left, low, half) if low + half > start else None
        return found or search(rows, right, low + half, half)

    return search(np.arange(len(coefficients)), _bernstein(coefficients), 0.0, 1.0)


def scaled_values(coefficients: Array, point: float) -> Array:
    """The exact values of integer polynomials, all times one positive number. This is Horner's rule."""
    top, bottom = point.as_integer_ratio()
    bits = bottom.bit_length() - 1
    values = np.zeros(len(coefficients), object)
    for done, column in enumerate(coefficients.T[::-1]):
        values = values * top + (column << done * bits)
    return values


def _rise_once(forms: Array) -> bool:
    """Whether each polynomial stays positive once it has become so."""
    positive = forms > 0
    return bool((positive[:, :-1] <= positive[:, 1:]).all())


def _bisect(coefficients: Array, low: float, width: float, resolution: float) -> float:
    """For polynomials that rise once. A value costs far less than a subdivision."""
    while width > resolution:
        width /= 2
        positive = scaled_values(coefficients, low + width) > 0
        if positive.any():
            coefficients = coefficients[positive]
        else:
            low += width
    return low + width


def _bernstein(coefficients: Array) -> Array:
    """The forms on the interval from 0 to 1. For integers, they are scaled up."""
    degree = coefficients.shape[1] - 1
    if coefficients.dtype != object:
        return coefficients @ _float_matrices(degree)[0]
    binomials = np.array([comb(degree, power) for power in range(degree + 1)], object)
    return _triangle(coefficients * (lcm(*binomials) // binomials))[0]


def _halves(forms: Array) -> tuple[Array, Array]:
    """The forms on the left and the right half of their interval. For integers, they are scaled up."""
    degree = forms.shape[1] - 1
    if forms.dtype != object:
        to_left = _float_matrices(degree)[1]
        return forms @ to_left, forms @ to_left[::-1, ::-1]
    firsts, lasts = _triangle(forms)
    shifts = np.arange(degree, -1, -1).astype(object)
    return firsts << shifts, (lasts << shifts)[:, ::-1]


def _triangle(level: Array) -> tuple[Array, Array]:
    """Add up neighbours again and again. Returns the first and the last number at each level."""
    firsts, lasts = np.empty_like(level), np.empty_like(level)
    for depth in range(level.shape[1]):
        firsts[:, depth], lasts[:, depth] = level[:, 0], level[:, -1]
        level = level[:, :-1] + level[:, 1:]
    return firsts, lasts


@lru_cache(64)
def _float_matrices(degree: int) -> tuple[Floats, Floats]:
    """To the Bernstein form, and from that to the form on the left half."""
    powers = np.arange(degree + 1).astype(object)
    pascal = np.vectorize(comb, otypes=[object])(powers, powers[:, None])
    return (pascal / pascal[:, -1:]).astype(np.float64), (pascal / 2**powers).astype(np.float64)
