"""What the errors that are left over along a track say about the sensors."""

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.jit import kernel


def lasting_variance(times: Array, sensors: Ints, errors: Floats, lag: float) -> tuple[float, float]:
    """The covariance between each error and its sensor's first one at least `lag` later, and its standard error.

    Pairs that are much further apart are left out. Without any, the standard error is infinite.
    """
    if not len(times):
        return 0.0, np.inf
    # On this clock each sensor's readings follow those of the one before, after a long pause.
    clock = (times - times.min()) + sensors * (np.ptp(times) + 100.0 * lag)
    order = np.argsort(clock, kind="stable")
    clock, errors = clock[order], errors[order]
    later = np.minimum(np.searchsorted(clock, clock + lag), len(clock) - 1)
    is_pair = (clock[later] - clock >= lag) & (clock[later] - clock <= 20 * lag)
    products = errors[is_pair] * errors[later[is_pair]]
    if len(products) < 4:
        return 0.0, np.inf
    return float(products.mean()), float(products.std() / np.sqrt(len(products)))


def spread_of(errors: Floats) -> float:
    """A standard deviation that up to a fifth of wild errors do not move far, while one sensor in four does."""
    return float(np.quantile(np.abs(errors), 0.8)) / 1.2816 if len(errors) else 0.0


def fading_sums(values: Floats, kept: float, first: float) -> Floats:
    """The sum before any value, and after each. Each value is added to the share `kept` of the sum before it."""
    sums = np.concatenate([[first], values])
    _fade(sums, kept)
    return sums


@kernel
def _fade(sums: Floats, kept: float) -> None:
    for k in range(1, len(sums)):
        sums[k] += kept * sums[k - 1]
