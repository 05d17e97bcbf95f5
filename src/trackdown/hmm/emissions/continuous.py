"""Laws of real and of positive numbers."""

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.hmm.emissions.base import built_in
from trackdown.hmm.emissions.density import Values, weighted_mean, weighted_moments
from trackdown.hmm.emissions.law import Law
from trackdown.hmm.emissions.special import special

_LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2


@built_in()
class NormalLaw(Law):
    """A `Gaussian` of one dimension, by its `mean` and `sd`."""

    ranges = {"mean": "real", "sd": "positive"}
    _exact_estimate = True

    def log_density(self, y: Floats, mean: Floats, sd: Floats) -> Floats:
        constant: Floats = np.log(sd) + _LOG_ROOT_TWO_PI
        return -0.5 * ((y - mean) / sd) ** 2 - constant

    def gradient(self, y: Floats, mean: Floats, sd: Floats) -> Values:
        z = (y - mean) / sd
        return {"mean": z / sd, "sd": (z**2 - 1) / sd}

    def cdf(self, y: Floats, mean: Floats, sd: Floats) -> Floats:
        return special.ndtr((y - mean) / sd)

    def draw(self, rng: np.random.Generator, mean: Floats, sd: Floats) -> Floats:
        return rng.normal(mean, sd)

    def moments(self, mean: Floats, sd: Floats) -> tuple[Floats, Floats]:
        return mean, sd**2

    def estimate(self, y: Floats, weights: Floats) -> Values:
        mean, variance = weighted_moments(y, weights)
        return {"mean": mean, "sd": np.sqrt(variance)}


@built_in()
class Gamma(Law):
    """Positive numbers, such as step lengths. The shape is $(mean / sd)^2$, and the scale $sd^2 / mean$.

    Parameters
    ----------
    mean, sd : float or (states,)
        Of the observations that are not 0. One number is shared by all states, in fitting too.
    zero_mass : float or (states,), optional
        The probability of exactly 0. `learn` adds it if it meets a zero.
    """

    ranges = {"mean": "positive", "sd": "positive"}
    support = "positive"
    _exact_estimate = True
    mean: Floats
    sd: Floats

    def log_density(self, y: Floats, mean: Floats, sd: Floats) -> Floats:
        shape = (mean / sd) ** 2
        return shape * _shortfall(y, mean) + _stirling_remainder(shape) - np.log(y)

    def gradient(self, y: Floats, mean: Floats, sd: Floats) -> Values:
        shape = (mean / sd) ** 2
        of_log_shape = shape * (_shortfall(y, mean) + _digamma_gap(shape))
        return {"mean": (shape * (y / mean - 1) + 2 * of_log_shape) / mean, "sd": -2 * of_log_shape / sd}

    def cdf(self, y: Floats, mean: Floats, sd: Floats) -> Floats:
        return special.gammainc((mean / sd) ** 2, y * mean / sd**2)

    def draw(self, rng: np.random.Generator, mean: Floats, sd: Floats) -> Floats:
        # With a small shape a draw can underflow to 0, which is outside the support.
        return np.maximum(rng.gamma((mean / sd) ** 2, sd**2 / mean), 1e-300)

    def moments(self, mean: Floats, sd: Floats) -> tuple[Floats, Floats]:
        return mean, sd**2

    def estimate(self, y: Floats, weights: Floats) -> Values:
        mean = weighted_mean(y, weights)
        gap = np.maximum(-weighted_mean(_shortfall(y, mean), weights), 1e-30)
        # The shape is where `_digamma_gap` is `gap`. That is nearly 1 / shape, times a factor that changes slowly.
        shape = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
        for _ in range(10):
            shape = shape * _digamma_gap(shape) / gap
        return {"mean": mean, "sd": mean / np.sqrt(shape)}


@built_in()
class LogNormal(Law):
    """Positive numbers whose logarithms are normal.

    Parameters
    ----------
    meanlog, sdlog : float or (states,)
        The mean and the standard deviation of the logarithms. One number is shared by all states, in fitting too.
    zero_mass : float or (states,), optional
        The probability of exactly 0. `learn` adds it if it meets a zero.
    """

    ranges = {"meanlog": "real", "sdlog": "positive"}
    support = "positive"
    mean_parameter = "meanlog"
    _exact_estimate = True
    meanlog: Floats
    sdlog: Floats

    def log_density(self, y: Floats, meanlog: Floats, sdlog: Floats) -> Floats:
        logs: Floats = np.log(y)
        return _NORMAL.log_density(logs, meanlog, sdlog) - logs

    def gradient(self, y: Floats, meanlog: Floats, sdlog: Floats) -> Values:
        return _of_logs(_NORMAL.gradient(np.log(y), meanlog, sdlog))

    def cdf(self, y: Floats, meanlog: Floats, sdlog: Floats) -> Floats:
        return _NORMAL.cdf(np.log(y), meanlog, sdlog)

    def draw(self, rng: np.random.Generator, meanlog: Floats, sdlog: Floats) -> Floats:
        return rng.lognormal(meanlog, sdlog)

    def moments(self, meanlog: Floats, sdlog: Floats) -> tuple[Floats, Floats]:
        mean = np.exp(meanlog + sdlog**2 / 2)
        return mean, mean**2 * np.expm1(sdlog**2)

    def estimate(self, y: Floats, weights: Floats) -> Values:
        return _of_logs(_NORMAL.estimate(np.log(y), weights))


@built_in()
class StudentT(Law):
    """Numbers with heavy tails: ``mean + scale * t``, where t has `df` degrees of freedom.

    A forecast's variance is infinite where `df` is at most 2, and its mean NaN where `df` is at most 1.

    Parameters
    ----------
    mean, scale, df : float or (states,)
        One number is shared by all states, in fitting too. As `df` grows, the law tends to the normal.
    """

    ranges = {"mean": "real", "scale": "positive", "df": "positive"}
    mean: Floats
    scale: Floats
    df: Floats

    def log_density(self, y: Floats, mean: Floats, scale: Floats, df: Floats) -> Floats:
        constant: Floats = special.betaln(df / 2, 0.5) + np.log(scale * np.sqrt(df))
        return -(df + 1) / 2 * np.log1p(((y - mean) / scale) ** 2 / df) - constant

    def gradient(self, y: Floats, mean: Floats, scale: Floats, df: Floats) -> Values:
        z = (y - mean) / scale
        influence = (df + 1) * z / (df + z**2)
        of_constant = special.digamma((df + 1) / 2) - special.digamma(df / 2)
        of_df = (of_constant + (influence * z - 1) / df - np.log1p(z**2 / df)) / 2
        return {"mean": influence / scale, "scale": (influence * z - 1) / scale, "df": of_df}

    def cdf(self, y: Floats, mean: Floats, scale: Floats, df: Floats) -> Floats:
        return special.stdtr(df, (y - mean) / scale)

    def draw(self, rng: np.random.Generator, mean: Floats, scale: Floats, df: Floats) -> Floats:
        return mean + scale * rng.standard_t(df)

    def moments(self, mean: Floats, scale: Floats, df: Floats) -> tuple[Floats, Floats]:
        variance = np.divide(scale**2 * df, df - 2, out=np.full(np.broadcast(scale, df).shape, np.inf), where=df > 2)
        return np.where(df > 1, mean, np.nan), variance

    def estimate(self, y: Floats, weights: Floats) -> Values:
        """From the quartiles, which outliers do not move; or from the variance, if they coincide."""
        columns = np.broadcast_to(y, weights.shape)
        low, median, high = np.quantile(columns, [0.25, 0.5, 0.75], axis=0, weights=weights, method="inverted_cdf")
        scale = np.where(high > low, (high - low) / 1.5, np.sqrt(weighted_moments(y, weights)[1]))
        return {"mean": median, "scale": scale, "df": np.full(len(median), 5.0)}


_NORMAL = NormalLaw([0.0], 1.0)


def _of_logs(values: Values) -> Values:
    return {f"{name}log": each for name, each in values.items()}


def _shortfall(y: Floats, mean: Floats) -> Floats:
    """``log(r) - r + 1`` for ``r = y / mean``. Written so, the gamma's large terms cancel before they are rounded."""
    ratio = y / mean
    return np.log(ratio) - (ratio - 1)


def _stirling_remainder(shape: Floats) -> Floats:
    """``shape * log(shape) - shape - gammaln(shape)``, by Stirling's series where the terms would cancel."""
    series = np.log(shape) / 2 - _LOG_ROOT_TWO_PI - 1 / (12 * shape)
    return np.where(shape > 1e4, series, shape * np.log(shape) - shape - special.gammaln(shape))


def _digamma_gap(shape: Floats) -> Floats:
    """The derivative of `_stirling_remainder`."""
    return np.where(shape > 1e4, (0.5 + 1 / (12 * shape)) / shape, np.log(shape) - special.digamma(shape))
