"""Laws of counts."""

import numpy as np

from trackdown.core.arrays import Array, Floats
from trackdown.core.errors import InputError
from trackdown.core.reading import checks
from trackdown.core.reading.inputs import VectorLike
from trackdown.hmm.emissions.base import built_in
from trackdown.hmm.emissions.density import Values, weighted_mean, weighted_moments
from trackdown.hmm.emissions.law import Law
from trackdown.hmm.emissions.numeric import refuse
from trackdown.hmm.emissions.special import special

LARGE_COUNT = 1e4  # Above it, the plain formula of a Poisson loses more digits than a fit can spare.


@built_in()
class PoissonLaw(Law):
    """A `Poisson` of one dimension, by its `rate`."""

    ranges = {"rate": "positive"}
    support = "count"
    mean_parameter = "rate"
    _exact_estimate = True

    def log_density(self, y: Floats, rate: Floats) -> Floats:
        logs: Floats = special.xlogy(y, rate) - rate - special.gammaln(y + 1)
        if not (is_large := y > LARGE_COUNT).any():
            return logs
        # By Stirling's series, so that the large terms cancel before they are rounded.
        with np.errstate(all="ignore"):
            gap = (rate - y) / y
            shortfall = np.where(abs(gap) < 0.5, np.log1p(gap), np.log(rate / y)) - gap
            return np.where(is_large, y * shortfall - np.log(2 * np.pi * y) / 2 - 1 / (12 * y), logs)

    def gradient(self, y: Floats, rate: Floats) -> Values:
        return {"rate": y / rate - 1}

    def cdf(self, y: Floats, rate: Floats) -> Floats:
        return special.pdtr(y, rate)

    def draw(self, rng: np.random.Generator, rate: Floats) -> Array:
        return rng.poisson(rate)

    def moments(self, rate: Floats) -> tuple[Floats, Floats]:
        return rate, rate

    def estimate(self, y: Floats, weights: Floats) -> Values:
        return {"rate": weighted_mean(y, weights)}


@built_in()
class NegativeBinomial(Law):
    """Counts that vary more than a Poisson's: the variance is $mean + mean^2 / size$.

    Parameters
    ----------
    mean, size : float or (states,)
        One number is shared by all states, in fitting too. As `size` grows, the law tends to the Poisson.
    """

    ranges = {"mean": "positive", "size": "positive"}
    support = "count"
    mean: Floats
    size: Floats

    def log_density(self, y: Floats, mean: Floats, size: Floats) -> Floats:
        ways: Floats = -special.betaln(size, y + 1) - np.log(y + size)
        return ways - size * np.log1p(mean / size) - y * np.log1p(size / mean)

    def gradient(self, y: Floats, mean: Floats, size: Floats) -> Values:
        excess = (y - mean) / (size + mean)
        of_size = special.digamma(y + size) - special.digamma(size) - np.log1p(mean / size) - excess
        return {"mean": excess * size / mean, "size": of_size}

    def cdf(self, y: Floats, mean: Floats, size: Floats) -> Floats:
        return special.betaincc(y + 1, size, mean / (size + mean))

    def draw(self, rng: np.random.Generator, mean: Floats, size: Floats) -> Array:
        return rng.poisson(rng.gamma(size, mean / size))

    def moments(self, mean: Floats, size: Floats) -> tuple[Floats, Floats]:
        return mean, mean + mean**2 / size

    def estimate(self, y: Floats, weights: Floats) -> Values:
        mean, variance = weighted_moments(y, weights)
        mean = np.maximum(mean, 1e-6)
        return {"mean": mean, "size": mean**2 / np.maximum(variance - mean, mean / 10)}


@built_in("trials")
class Binomial(Law):
    """The successes in a fixed number of trials. Where that varies, give `Multinomial` the successes and the failures.

    Parameters
    ----------
    probability : float or (states,)
        Of a success. One number is shared by all states, in fitting too.
    trials : int
        For `learn`, pass ``Binomial.using(trials=...)``.
    n_states : int, optional
        Needed only if the probability is shared.
    """

    ranges = {"probability": "probability"}
    support = "count"
    mean_parameter = "probability"
    _exact_estimate = True
    probability: Floats

    def __init__(
        self, probability: float | VectorLike, trials: int | None = None, *, n_states: int | None = None
    ) -> None:
        if trials is None:
            raise InputError("Binomial needs its `trials`; to learn one, use Binomial.using(trials=N)")
        self.trials = checks.whole_number(trials, "trials")
        super().__init__(probability, n_states=n_states)

    def arguments(self) -> dict[str, object]:
        return super().arguments() | {"trials": self.trials}

    def _check_support(self, rows: Floats) -> None:
        super()._check_support(rows)
        refuse(rows, rows > self.trials, f"is more than the {self.trials} trials")

    def log_density(self, y: Floats, probability: Floats) -> Floats:
        ways: Floats = -special.betaln(y + 1, self.trials - y + 1) - np.log(self.trials + 1)
        return ways + special.xlogy(y, probability) + special.xlog1py(self.trials - y, -probability)

    def gradient(self, y: Floats, probability: Floats) -> Values:
        return {"probability": (y - self.trials * probability) / np.maximum(probability * (1 - probability), 1e-200)}

    def cdf(self, y: Floats, probability: Floats) -> Floats:
        return binomial_cdf(y, self.trials, probability)

    def draw(self, rng: np.random.Generator, probability: Floats) -> Array:
        return rng.binomial(self.trials, probability)

    def moments(self, probability: Floats) -> tuple[Floats, Floats]:
        return self.trials * probability, self.trials * probability * (1 - probability)

    def estimate(self, y: Floats, weights: Floats) -> Values:
        return {"probability": np.minimum(weighted_mean(y, weights) / self.trials, 1)}


def binomial_cdf(successes: Floats, trials: Floats | int, probability: Floats) -> Floats:
    """The probability of at most so many successes, which may be -1."""
    within = special.betaincc(successes + 1, trials - successes, probability)
    return np.where(successes < 0, 0.0, np.where(successes >= trials, 1.0, within))
