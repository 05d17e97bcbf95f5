"""The mechanism that every family of one number shares: from a log-density and its parameters' ranges to a `Family`."""

from collections.abc import Mapping, Set
from copy import copy
from functools import partial
from inspect import signature
from typing import Any, Self

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints, Matrix, frozen
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks
from trackdown.core.reading.inputs import VectorLike
from trackdown.hmm.emissions import climbing, kmeans, numeric
from trackdown.hmm.emissions.base import BUILT_IN, Block, bundle, checked_posteriors
from trackdown.hmm.emissions.density import ZERO_MASS, Density, Values, weighted_mean
from trackdown.hmm.emissions.ranges import RANGES, SUPPORTS
from trackdown.hmm.emissions.smearing import Guard
from trackdown.hmm.forecasts import Moments
from trackdown.hmm.reading.containers import Observations
from trackdown.hmm.reading.indices import checked_indices

_UNSEEN = 1e-250  # A state with no more weight than this keeps its parameters.


class Law(Density, numeric.Numeric):
    """A family of one number. For one of your own, set `ranges` and write `log_density`.

    It can then be fitted, learned and saved. NaN, None and masked observations are missing.

    Each method that a subclass writes takes the parameters by name, as arrays that broadcast against `y`:
    ``log_density(y, ...)``, and optionally ``gradient(y, ...)``, a dict of its derivatives; ``cdf(y, ...)``, for
    residuals; ``draw(rng, ...)``, for sampling; and ``moments(...)``, the mean and variance, for forecasts.

    Parameters
    ----------
    *values, **named : float or (states,)
        The parameters, in the order of `ranges` or by name. One number is shared by all states, in fitting too.
    zero_mass : float or (states,), optional
        The probability of exactly 0, where the `support` is "positive". `learn` adds it if it meets a zero.
    n_states : int, optional
        Needed only if every parameter is shared.

    Attributes
    ----------
    ranges : dict
        For each parameter's name: "real", "positive", "probability" or "angle".
    support : str
        Where the observations lie: one of those four, or "count". Any other observation is refused.
    mean_parameter : str or None
        The parameter on which covariates of the mean act. By default it is "mean", if there is one.
    parameters : dict
        A (states,) array for each name. Each is an attribute too.

    Examples
    --------
    >>> class Logistic(Law):
    ...     ranges = {"mean": "real", "scale": "positive"}
    ...     def log_density(self, y, mean, scale):
    ...         z = (y - mean) / scale
    ...         return -z - 2 * np.logaddexp(0, -z) - np.log(scale)
    >>> Logistic([0, 3], scale=1)
    Logistic(mean=[0, 3], scale=1)
    """

    _open_to_subclasses = True
    _values: Values
    _guard: Guard | None = None

    def __init_subclass__(cls) -> None:
        ranges = getattr(cls, "ranges", {})
        for name, kind in ranges.items():
            if kind not in RANGES:
                raise InputError(f"the range of {name!r} must be one of {', '.join(RANGES)}, not {kind!r}")
            if hasattr(Law, name) or name in (ZERO_MASS, "n_states", "columns", "y", "rng", *Density.__annotations__):
                raise InputError(f"a parameter cannot be called {name!r}, which a Law uses itself; rename it")
        if cls.support not in SUPPORTS:
            raise InputError(f"support must be one of {', '.join(SUPPORTS)}, not {cls.support!r}")
        if cls.mean_parameter not in ranges:
            cls.mean_parameter = "mean" if "mean" in ranges else None
        # A parent's maximum and derivatives are those of its own density.
        cls._exact_estimate = vars(cls).get("_exact_estimate", False)
        nearest = next((vars(each) for each in cls.__mro__ if vars(each).keys() & {"log_density", "gradient"}), None)
        if nearest and "gradient" not in nearest:
            cls.gradient = Density._differences

    def __init__(
        self,
        *values: float | VectorLike,
        zero_mass: float | VectorLike | None = None,
        n_states: int | None = None,
        **named: float | VectorLike,
    ) -> None:
        family = type(self).__name__
        if not (getattr(self, "ranges", None) and hasattr(self, "log_density")):
            raise InputError(f"{family} needs `ranges` and a method `log_density`")
        given = dict(zip(self.ranges, values, strict=False)) | named
        if given.keys() != self.ranges.keys() or len(values) + len(named) != len(given):
            raise InputError(f"{family} takes the parameters {', '.join(self.ranges)}, each once")
        if zero_mass is not None:
            if self.support != "positive":
                raise InputError(f"only a family of positive numbers has a zero_mass, and {family} is none")
            given[ZERO_MASS], self._has_zero_mass = zero_mass, True
        self._read({name: given[name] for name in self._ranges}, n_states)

    def _read(self, given: Mapping[str, Any], n_states: int | None) -> None:
        arrays, self.columns = self._read_by_state(given), Labels("column", 1)
        for name in arrays:
            outside, complaint = SUPPORTS[self._ranges[name].name]
            if (faulty := outside(arrays[name])).any():
                raise InputError(f"{name}{np.argwhere(faulty)[0].tolist() or ''} {complaint}")
        shapes = {array.shape for array in arrays.values() if array.ndim}
        shapes |= set() if n_states is None else {(checks.whole_number(n_states, "n_states"),)}
        if not shapes:
            raise InputError("give some parameter a number for each state, or pass `n_states`")
        if len(shape := shapes.pop()) != 1 or shapes or not shape[0]:
            found = ", ".join(f"{name} has shape {array.shape}" for name, array in arrays.items())
            raise InputError(f"each parameter must be one number, or one for each state, but {found}")
        self.n_states = shape[0]
        self._shared = frozenset(name for name, array in arrays.items() if not array.ndim)
        self._set(arrays)

    def _set(self, values: Mapping[str, Any]) -> None:
        self._values = {name: frozen(np.full(self.n_states, value)) for name, value in values.items()}
        vars(self).update(self._values)

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self).get("_values", ()):
            raise AttributeError(f"an emission's {name} cannot be changed; build a new {type(self).__name__}")
        super().__setattr__(name, value)

    @property
    def parameters(self) -> Values:
        """A (states,) array for each parameter, by name."""
        return dict(self._values)

    def prepare(self, observations: Observations) -> Floats:
        rows = super().prepare(observations)
        self._check_support(rows)
        if type(self) not in BUILT_IN:
            # It may not have declared its support.
            undefined = ~(self.log_likelihoods(rows).max(axis=1, keepdims=True) < np.inf)
            numeric.refuse(rows, undefined, f"has a log-density of NaN or +inf under {self!r}")
        return rows

    def _check_support(self, rows: Floats) -> None:
        outside, complaint = SUPPORTS[self.support]
        if self.support == "positive":
            numeric.refuse(rows, rows < 0, f"is negative, which {type(self).__name__} cannot emit")
            complaint = "needs a probability of its own; give the emission a `zero_mass`"
        if not self._has_zero_mass:
            numeric.refuse(rows, outside(rows), complaint)

    def log_likelihoods(self, observations: Array) -> Floats:
        # NumPy is several times faster with the long axis last.
        by_state = {name: each[:, None] for name, each in self._values.items()}
        return np.ascontiguousarray(self._log_density(self._rows(observations).T, **by_state).T)

    def sample(self, states: Ints, rng: np.random.Generator) -> Array:
        states = checked_indices(states, self.n_states, "states")
        return self._draw(rng, **{name: values[states] for name, values in self._values.items()})

    def expected(self, beliefs: Floats) -> Moments:
        own = self._moments(**self._values)
        means, variances = (np.where(np.isfinite(each), each, 0.0) for each in own)
        moments = Moments.of_mixture(beliefs, means, variances)
        # A state without a mean or a variance spoils only the forecasts in which it has some weight.
        for mixed, each, spoiled in zip(moments, own, (np.nan, np.inf), strict=True):
            mixed[np.asarray(beliefs) @ ~np.isfinite(each) > 0] = spoiled
        return moments

    def _cdfs(self, observations: Array) -> tuple[Floats, Floats]:
        below, at_most = self._cdf(self._rows(observations), **self._values)
        return below[:, :, None], at_most[:, :, None]

    def _as_law(self) -> Self:
        return self

    def _parameters_of(self, states: Ints) -> Values:
        return {name: each[0, ...] if name in self._shared else each[states] for name, each in self._values.items()}

    def arguments(self) -> dict[str, object]:
        return {**self._parameters_of(np.arange(self.n_states)), "n_states": self.n_states}

    def free_parameters(self) -> dict[str, int]:
        given = self._parameters_of(np.arange(self.n_states))
        return {name: int(np.isfinite(span.link(given[name])).sum()) for name, span in self._ranges.items()}

    def _blocks(self) -> dict[str, Block]:
        given = self._parameters_of(np.arange(self.n_states))
        return {name: Block(each, self._ranges[name].name, self._axes()[: each.ndim]) for name, each in given.items()}

    def _with_values(self, values: Mapping[str, Matrix]) -> Self:
        other = copy(self)
        other._set({**self._values, **values})
        return other

    def _sharing(self, names: Set[str]) -> Self:
        numeric.check_shareable(names, list(self._ranges))
        spans = {name: self._ranges[name] for name in names - self._shared}
        other = self._with_values({name: _centre(self._values[name], span.name) for name, span in spans.items()})
        other._shared = self._shared | names
        return other

    def statistics(self, observations: Array, posteriors: Floats) -> Array:
        """The observations and their weights themselves, in a list, since lists add up by joining."""
        y = self._rows(observations)[:, 0]
        known = ~np.isnan(y)
        y, weights = y[known], checked_posteriors(posteriors, len(y), self.n_states)[known]
        if self.support == "count":
            y, which = np.unique(y, return_inverse=True)
            weights = np.column_stack([np.bincount(which, column, len(y)) for column in weights.T])
        return bundle([[(y[:, None], weights)]])

    def _scores(self, statistics: Array) -> dict[str, Matrix]:
        y, weights = _joined(statistics)
        sums = {name: weighted_mean(each, weights) for name, each in self._gradient(y, **self._values).items()}
        return {name: np.asarray(each.sum()) if name in self._shared else each for name, each in sums.items()}

    def updated(self, statistics: Array, frozen: Set[str], pseudocount: float) -> Self:
        y, weights = _joined(statistics)
        values = {name: each.copy() for name, each in self._values.items()}
        if self._has_zero_mass:
            zeros = y[:, 0] == 0
            if ZERO_MASS not in frozen:
                values[ZERO_MASS] = self._share_of_zeros(weights[zeros].sum(axis=0), weights.sum(axis=0))
            y, weights = y[~zeros], weights[~zeros]
        seen, guard = weights.sum(axis=0) > _UNSEEN, self._guard
        if not seen.any() or self.ranges.keys() <= frozen:
            return self._with_values(values)
        now = {name: values[name][seen] for name in self.ranges}
        fit = partial(climbing.likeliest, self, now, self._shared, frozen)
        if guard is None:
            found = fit(climbing.Weighted(y, weights[:, seen]))
        else:
            found, guard = guard.fitted(self, y, weights[:, seen], seen, fit)
        for name, each in found.items():
            values[name][seen] = each
            if name in self._shared:
                values[name][:] = each[0]
        return self._with_values(values)._guarded_by(guard)

    def _guarded_by(self, guard: Guard | None) -> Self:
        if guard is self._guard:
            return self
        other = copy(self)
        other._guard = guard
        return other

    def _floored(self, observations: Array) -> Self:
        if self.support == "count":  # Probabilities cannot grow without end.
            return self
        return self._guarded_by(Guard.of(self._rows(observations), self.n_states))

    def _widened(self) -> Self:
        return self._guarded_by(self._guard and self._guard.widened())

    def _at_floor(self) -> bool:
        return self._guard is not None and bool(self._guard.held.any())

    def _share_of_zeros(self, zeros: Floats, totals: Floats) -> Floats:
        if ZERO_MASS in self._shared:
            zeros, totals = np.full(self.n_states, zeros.sum()), np.full(self.n_states, totals.sum())
        return np.divide(zeros, totals, out=self._values[ZERO_MASS].copy(), where=totals > _UNSEEN).clip(0, 1)

    @classmethod
    def guess(cls, observations: Observations, n_states: int, rng: np.random.Generator, **options: Any) -> Self:
        """A random start for fitting, from k-means. The `options` are those of the class's constructor."""
        rows = numeric.rows_of(observations, None)
        if rows.shape[1] != 1:
            raise InputError(f"{cls.__name__} emits one number a step, not {rows.shape[1]}; give each column a family")
        if cls.support == "positive" and (zeros := np.count_nonzero(rows == 0)):
            options = {ZERO_MASS: np.full(n_states, zeros / np.count_nonzero(~np.isnan(rows)))} | options
        neutral: dict[str, Any] = {name: np.full(n_states, 0.5) for name in getattr(cls, "ranges", ())}
        blank = cls(**neutral | options)
        blank._check_support(rows)
        y = rows[rows > 0 if blank._has_zero_mass else ~np.isnan(rows), None]
        if not len(y):
            raise InputError(f"all observations are missing{' or 0' if blank._has_zero_mass else ''}")
        picked, weights = kmeans.memberships(_evened(y, cls.support), n_states, rng)
        return blank._with_values(climbing.estimated(blank, y[picked], weights))

    @classmethod
    def _option_names(cls) -> list[str]:
        taken = {*signature(Law).parameters, *getattr(cls, "ranges", ())}
        return [name for name, each in signature(cls).parameters.items() if name not in taken and "*" not in str(each)]

    def __repr__(self) -> str:
        shown = {
            name: np.array2string(each, separator=", ", threshold=6, formatter={"all": "{:.4g}".format})
            for name, each in self._parameters_of(np.arange(self.n_states)).items()
        }
        return f"{type(self).__name__}({', '.join(f'{name}={text}' for name, text in shown.items())})"


def _joined(statistics: Array) -> tuple[Floats, Floats]:
    batches = statistics[0]
    y, weights = batches[0] if len(batches) == 1 else map(np.concatenate, zip(*batches, strict=True))
    return y, weights


def _centre(values: Floats, kind: str) -> Floats:
    return np.asarray(np.angle(np.exp(1j * values).sum()) if kind == "angle" else values.mean())


def _evened(y: Floats, support: str) -> Floats:
    """Points among which distances mean about the same everywhere, as k-means needs."""
    if support == "angle":
        return np.hstack([np.cos(y), np.sin(y)])
    return np.log(y) if support == "positive" else np.sqrt(y) if support == "count" else y
