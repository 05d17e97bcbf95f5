"""Where one of many polynomials first turns positive, by subdivision of their Bernstein forms.

On an interval, a polynomial lies below its largest Bernstein coefficient, and the last one is its value at the end.
"""

from functools import lru_cache
from math import comb, factorial

import numpy as np

from trackdown.core.arrays import Array

# Floats just below 1 are so far apart.
RESOLUTION = 2.0**-53


def first_rise(coefficients: Array, start: float = 0.0, resolution: float = RESOLUTION) -> float | None:
    """The first multiple of `resolution` after `start`, and up to 1, at which a polynomial is positive.

    Each row of `coefficients` is a polynomial, from the constant upward. Python's integers make the answer exact.
    """
    to_bernstein, to_left = _matrices(coefficients.shape[1] - 1, coefficients.dtype == object)

    def search(forms: Array, low: float, width: float) -> float | None:
        forms = forms[(forms > 0).any(axis=1)]
        if not len(forms):
            return None
        if width <= resolution:
            return low + width if (forms[:, -1] > 0).any() else None
        half = width / 2
        found = search(forms @ to_left, low, half) if low + half > start else None
        return found or search(forms @ to_left[::-1, ::-1], low + half, half)

    return search(coefficients @ to_bernstein, 0.0, 1.0)


@lru_cache(64)
def _matrices(degree: int, exact: bool) -> tuple[Array, Array]:
    """To the Bernstein form, and from that to the form on the left half. For integers, they are scaled up."""
    powers = np.arange(degree + 1).astype(object)
    pascal = np.vectorize(comb, otypes=[object])(powers, powers[:, None])
    if exact:
        return pascal * (factorial(degree) // pascal[:, -1:]), pascal * 2 ** (degree - powers)
    return (pascal / pascal[:, -1:]).astype(np.float64), (pascal / 2**powers).astype(np.float64)
