r"""The probability that an agent's rating reaches a level. The rating is its best mean score over a window of runs.

One window's sum is worked out directly: the captures are binomial, and given those the waits are normal. As the window
slides on, its sum moves as Slepian's process does, whose correlation falls linearly to 0 over one window. Let $F_T(h)$
be the probability that this process stays below $h$ while it slides by $T$ windows. That is an integral for $T \le 1$
and, by Shepp's determinant, for $T = 2$. Each further window multiplies it by very nearly $F_2 / F_1$. Runs are
discrete, so $h$ is raised by the mean amount by which the sum overshoots a level.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Floats, Ints
from trackdown.wumpus.environments import RATED_RUNS, ROUNDING

# In standard deviations. Nothing lies further out.
_FAR = 8.0
_NODES = 200


class Outcomes(NamedTuple):
    """How an agent's runs end.

    Attributes
    ----------
    capture_rate
        The probability of a capture.
    waits : (missed or caught, chances + 1)
        The distribution of the number of chances that it waited, in either case.
    """

    capture_rate: float
    waits: Floats
    waiting_cost: float

    @classmethod
    def of(cls, counts: Floats, waiting_cost: float) -> "Outcomes":
        """From what `count_outcomes` gives."""
        totals = counts.sum(axis=1, keepdims=True)
        return cls(float(totals[1, 0] / totals.sum()), counts / np.maximum(totals, 1e-300), waiting_cost)

    @property
    def costs(self) -> Floats:
        """What each number of waits costs."""
        return self.waiting_cost * np.arange(self.waits.shape[1], dtype=np.float64)

    @property
    def distribution(self) -> tuple[Floats, Floats]:
        """The scores that a run can have, and their probabilities."""
        probabilities = self.waits * [[1 - self.capture_rate], [self.capture_rate]]
        return np.concatenate([-self.costs, 1 - self.costs]), probabilities.ravel()

    def with_mean(self, score: float) -> "Outcomes":
        """The same agent with more or fewer captures, so that its mean is about `score`."""
        change = score - float(np.dot(*self.distribution))
        return self._replace(capture_rate=min(max(self.capture_rate + change, 0.0), 1.0))


def count_outcomes(portal_chances: Floats, waited: Ints, chances: int) -> Floats:
    """The expected number of runs that were (missed or caught) after each number of waits."""
    caught = portal_chances.clip(0, 1)  # A sure portal's probability can be rounded to above 1.
    return np.array([np.bincount(waited, each, chances + 1) for each in (1 - caught, caught)], float)


def reach_probabilities(outcomes: Outcomes, ratings: ArrayLike, runs: int = RATED_RUNS) -> Floats:
    """For each of `ratings`, the probability that the best window among `runs` reaches it."""
    from scipy.special import ndtri

    below = _one_window_below(outcomes, np.asarray(ratings, np.float64))
    scores, probabilities = outcomes.distribution
    # A slide adds one run's score, and takes another's away.
    steps, weights = np.abs(scores - scores[:, None]), np.outer(probabilities, probabilities)
    mean_step, mean_square = (weights * steps).sum(), (weights * steps**2).sum()
    if runs == RATED_RUNS or mean_square < 1e-12:
        return 1 - below
    overshoot = mean_square / (2 * mean_step) / np.sqrt(RATED_RUNS * mean_square / 2)
    levels = (ndtri(below) + overshoot).clip(-_FAR, _FAR)
    all_below: Floats = np.minimum(_stays_below(levels, runs / RATED_RUNS - 1), below)
    return np.where(below < 1, 1 - all_below, 0.0)


def _one_window_below(outcomes: Outcomes, ratings: Floats) -> Floats:
    from scipy.special import bdtr, ndtr

    captures = np.arange(RATED_RUNS + 1)
    probabilities = np.diff(bdtr(captures, RATED_RUNS, outcomes.capture_rate), prepend=0)
    captures, probabilities = captures[probabilities > 1e-15], probabilities[probabilities > 1e-15]
    counts = np.column_stack([RATED_RUNS - captures, captures])
    means = outcomes.waits @ outcomes.costs
    variances = np.vecdot(outcomes.waits, np.square(outcomes.costs - means[:, None]))
    missing = RATED_RUNS * (ratings[:, None] - ROUNDING) - (captures - counts @ means)
    below: Floats = ndtr(missing / np.sqrt(counts @ variances + 1e-30)) @ probabilities / probabilities.sum()
    return below.clip(0, 1)


def _stays_below(levels: Floats, windows: float) -> Floats:
    r"""$F_T(h)$ for each of the `levels` $h$."""
    from scipy.special import ndtr

    def density(x: Floats) -> Floats:
        return np.asarray(np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi))

    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    # Integrals run over the distance y from the level, from 0 to where nothing is left.
    y, weights = _FAR * (nodes + 1), _FAR * weights
    h = levels[:, None]
    if windows <= 1:
        # From its start at h - y, the process is a Brownian motion on another clock, which has to stay below a line.
        time = windows / (2 - windows)
        start, slope = y / 2, h - y / 2
        through = ndtr((slope * time + start) / np.sqrt(time))
        reflected = density(h) * ndtr((slope * time - start) / np.sqrt(time))
        return np.asarray((density(h - y) * through - reflected) @ weights).clip(0, 1)
    cdf, pdf = ndtr(levels), density(levels)
    integrand = ndtr(h - y) ** 2 * density(h + y)
    integrand -= ndtr(h - y) * density(np.sqrt(2) * h) * (ndtr(np.sqrt(2) * y) - 0.5) / np.sqrt(2)
    one = cdf**2 - pdf * (levels * cdf + pdf)
    two = cdf**3 + pdf**2 * cdf + pdf**2 / 2 * ((levels**2 - 1) * cdf + levels * pdf) + integrand @ weights
    two -= 2 * pdf * cdf * (levels * cdf + pdf)
    one = one.clip(1e-300, 1)
    return np.asarray(one * (two / one).clip(0, 1) ** (windows - 1))
