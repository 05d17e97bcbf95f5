"""States that emit normally distributed vectors, with any covariance."""

from collections.abc import Hashable, Iterable, Iterator, Sequence, Set
from functools import cached_property

import numpy as np

from trackdown.core.arrays import Array, Bools, Floats, Ints, Matrix, frozen
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.reading import checks, inputs
from trackdown.core.reading.inputs import TableLike
from trackdown.hmm.emissions import collapse, numeric
from trackdown.hmm.emissions.base import Block, built_in, bundle, checked_posteriors
from trackdown.hmm.emissions.gaussian import Gaussian
from trackdown.hmm.emissions.normal import Normal, covariance_form
from trackdown.hmm.forecasts import Moments
from trackdown.hmm.reading.containers import Observations
from trackdown.hmm.reading.indices import checked_indices
from trackdown.hmm.reading.labelling import depth


@built_in("means", "covariances", "columns")
class FullGaussian(Normal):
    """Normal vectors whose dimensions may be correlated. Missing dimensions are integrated out.

    Parameters
    ----------
    means : (states, dimensions)
    covariances : (states, dimensions, dimensions) or (dimensions, dimensions)
        Symmetric and positive definite. A single matrix is shared by all states, in fitting too.
    columns : iterable, optional
        The names of the dimensions, by which data frames are read.

    Attributes
    ----------
    means : (states, dimensions) array
    covariances : (states, dimensions, dimensions) array
    columns : Labels
    """

    def __init__(
        self,
        means: TableLike,
        covariances: TableLike | Sequence[TableLike],
        *,
        columns: Iterable[Hashable] | None = None,
    ) -> None:
        self._tied = depth(covariances) == 2
        rows = None if self._tied else inputs.names_on(covariances)
        header = inputs.names_on(covariances, 1 if self._tied else 2)
        self.means = self._read_centres(means, "means", columns, (rows, header))
        self._partly_labelled = not self._tied and bool(rows) != bool(inputs.names_on(means))
        axes = [self._states, self.columns, self.columns][self._tied :]
        given = checks.finite(inputs.arranged(covariances, axes, "covariances"), "covariances")
        self._width = self.means.shape[-1]
        shape = (*self.means.shape, self._width)
        if self.means.ndim != 2 or given.shape != shape[self._tied :]:
            raise InputError(
                "means must be (states, dimensions) and covariances (states, dimensions, dimensions), "
                f"not {self.means.shape} and {given.shape}"
            )
        self.covariances = frozen(np.broadcast_to(given, shape).copy())
        check_covariances(self.covariances)
        # So many states in a row have the same matrix, in fitting too.
        self._sharers = self.n_states if self._tied else 1

    def _parameters_of(self, states: Ints) -> dict[str, Floats]:
        return {"means": self.means[states], "covariances": self.covariances[0 if self._tied else states]}

    @cached_property
    def _whitening(self) -> tuple[Floats, Floats]:
        return _whitening(self.covariances)

    def log_likelihoods(self, observations: Array) -> Floats:
        observations = self._rows(observations)
        logs = np.zeros((len(observations), self.n_states))
        for steps, known in _patterns(observations):
            whiten, constants = self._whitening if known.all() else _whitening(self.covariances[:, known][:, :, known])
            values = _by_column(observations[steps], known)
            for state, mean in enumerate(self.means[:, known]):
                white = whiten[state] @ (values - mean[:, None])
                logs[steps, state] = constants[state] - 0.5 * np.einsum("dt,dt->t", white, white)
        return logs

    def _log_ratios(self, rows: Floats, leader: int) -> Floats:
        ratios = np.zeros((len(rows), self.n_states))
        for steps, known in _patterns(rows):
            whiten, constants = _whitening(self.covariances[:, known][:, :, known])
            means = self.means[:, known]
            offsets = rows[steps][:, known] - means[leader]
            for state, mean in enumerate(means):
                gaps = offsets @ (whiten[state] - whiten[leader]).T + whiten[state] @ (means[leader] - mean)
                squares = (gaps * (2 * offsets @ whiten[leader].T + gaps)).sum(axis=1)
                ratios[steps, state] = constants[state] - constants[leader] - squares / 2
        return ratios

    def sample(self, states: Ints, rng: np.random.Generator) -> Floats:
        states = checked_indices(states, self.n_states, "states")
        drawn = rng.standard_normal((len(states), self._width))
        for state, root in enumerate(np.linalg.cholesky(self.covariances)):
            drawn[states == state] = self.means[state] + drawn[states == state] @ root.T
        return drawn

    def expected(self, beliefs: Floats) -> Moments:
        return Moments.of_mixture(beliefs, self.means, self._marginal_variances(), self.columns)

    def arguments(self) -> dict[str, object]:
        return {**self._parameters_of(np.arange(self.n_states)), "columns": self.columns.given()}

    def free_parameters(self) -> dict[str, int]:
        matrices = 1 if self._tied else self.n_states
        return {"means": self.means.size, "covariances": matrices * self._width * (self._width + 1) // 2}

    def statistics(self, observations: Array, posteriors: Floats) -> Array:
        observations = self._rows(observations)
        posteriors = checked_posteriors(posteriors, len(observations), self.n_states)
        weights = np.zeros(self.n_states)
        firsts = np.zeros(self.means.shape)
        seconds = np.zeros(self.covariances.shape)
        for steps, known in _patterns(observations):
            values, shares = _by_column(observations[steps], known), posteriors[steps].T.copy()
            sums, squares = np.empty((self.n_states, len(values))), np.empty((self.n_states, len(values), len(values)))
            for state, mean in enumerate(self.means[:, known]):
                offsets = values - mean[:, None]
                sums[state], squares[state] = offsets @ shares[state], (offsets * shares[state]) @ offsets.T
            totals = shares.sum(axis=1)
            if not known.all():
                sums, squares = self._filled_in(known, totals, sums, squares)
            weights, firsts, seconds = weights + totals, firsts + sums, seconds + squares
        return bundle([weights, firsts, seconds])

    def _filled_in(self, known: Bools, weights: Floats, sums: Floats, squares: Floats) -> tuple[Floats, Floats]:
        """Regression on the `known` dimensions fills in the others, and leaves some covariance unexplained."""
        fill = np.linalg.solve(self.covariances[:, known][:, :, known], self.covariances[:, known])
        unexplained = (self.covariances - self.covariances[:, :, known] @ fill) * np.outer(~known, ~known)
        explained = fill.transpose(0, 2, 1) @ squares @ fill
        return np.einsum("sk,skd->sd", sums, fill), explained + weights[:, None, None] * unexplained

    def updated(self, statistics: Array, frozen: Set[str], pseudocount: float) -> "FullGaussian":
        weights, firsts, seconds = statistics
        shift = np.divide(firsts, weights[:, None], out=np.zeros(firsts.shape), where=weights[:, None] > 1e-300)
        if "means" in frozen:
            shift[:] = 0
        means, covariances = self.means + shift, self.covariances
        if "covariances" not in frozen:
            # Where a mean moves far, the subtraction leaves only rounding, which need not be positive definite.
            floor = np.maximum(self._floor_at(means), 1e-14 * shift**2)
            covariances = self._pooled(weights, seconds - firsts[:, :, None] * shift[:, None], floor)
        fitted = FullGaussian(means, covariances[0] if self._tied else covariances, columns=self.columns)
        fitted._sharers = self._sharers
        return self._succeeded_by(fitted, spread="covariances" not in frozen)

    def _pooled(self, weights: Floats, scatters: Floats, floor: Floats) -> Floats:
        """The covariances, from each state's weighted sum of squares. States that share a matrix add theirs up."""
        firsts = np.arange(0, self.n_states, self._sharers)
        weights, scatters = np.add.reduceat(weights, firsts), np.add.reduceat(scatters, firsts)
        covariances, seen = self.covariances[firsts], weights > 1e-300
        floor = np.maximum.reduceat(floor, firsts)
        covariances[seen] = _raised(scatters[seen] / weights[seen, None, None], floor[seen])
        return covariances.repeat(self._sharers, axis=0)

    def _blocks(self) -> dict[str, Block]:
        covariances = self.covariances[0] if self._tied else self.covariances
        return {
            "means": Block(self.means, "real", self._axes()[:2]),
            "covariances": Block(covariances, "covariance", self._axes()[self._tied :]),
        }

    def _scores(self, statistics: Array) -> dict[str, Matrix]:
        weights, firsts, seconds = statistics
        precisions = np.linalg.inv(self.covariances)
        of_covariances = precisions @ (seconds - weights[:, None, None] * self.covariances) @ precisions / 2
        return {
            "means": np.einsum("sij,sj->si", precisions, firsts),
            "covariances": of_covariances.sum(axis=0) if self._tied else of_covariances,
        }

    def _sharing(self, names: Set[str]) -> "FullGaussian":
        numeric.check_shareable(names, ["covariances"])
        return self._with_values({"covariances": self.covariances.mean(axis=0)})

    def _marginal_variances(self) -> Floats:
        return self.covariances.diagonal(axis1=1, axis2=2)

    def _narrowest(self, floor: Floats) -> Floats:
        roots = np.sqrt(_conditioned(floor, self.covariances))
        return np.asarray(np.linalg.eigvalsh(self.covariances / (roots[:, :, None] * roots[:, None]))[:, 0])

    def _widening(self, floor: Floats) -> Floats:
        factors = np.ones(floor.shape)
        conditioned = _conditioned(floor, self.covariances)
        for state, units in enumerate(np.sqrt(conditioned)):
            directions = np.linalg.eigh(self.covariances[state] / np.outer(units, units))[1]
            axes = directions / units[:, None]
            along = collapse.widening(state, self.means @ axes, (self.covariances @ axes * axes).sum(axis=1))
            # The column that lies closest to a narrow axis gets the floor.
            for axis in np.flatnonzero(along > 1):
                column = np.abs(directions[:, axis]).argmax()
                factors[state, column] = along[axis] * conditioned[state, column] / floor[state, column]
        return factors

    @classmethod
    def guess(
        cls, observations: Observations, n_states: int, rng: np.random.Generator, *, covariance: str = "full"
    ) -> "FullGaussian":
        """A random start for fitting, from k-means. If `covariance` is "tied", the states share one matrix."""
        is_tied = covariance_form(covariance, ["full", "tied"]) == "tied"
        simple = Gaussian.guess(observations, n_states, rng)
        means = simple.means.reshape(n_states, -1)
        covariances = simple.variances.reshape(n_states, -1, 1) * np.eye(means.shape[1])
        return cls(means, covariances.mean(axis=0) if is_tied else covariances, columns=simple.columns)

    def __repr__(self) -> str:
        return f"FullGaussian({counted(self._width, 'dimension')})"


def check_covariances(matrices: Floats) -> None:
    """Name the first matrix of a stack that is no covariance."""
    roots = np.sqrt(np.abs(matrices.diagonal(axis1=-2, axis2=-1)))
    scaled = matrices / (roots[..., None] * roots[..., None, :] + 1e-300)
    is_lopsided = np.abs(scaled - scaled.swapaxes(-1, -2)).max(axis=(-2, -1)) > 1e-8
    if (faulty := is_lopsided | (np.linalg.eigvalsh(scaled)[..., 0] <= 1e-15)).any():
        raise InputError(f"covariances{np.argwhere(faulty)[0].tolist()} must be symmetric and positive definite")


def _conditioned(floor: Floats, covariances: Floats) -> Floats:
    """`floor`, raised to where rounding leaves the covariances positive definite."""
    return np.maximum(floor, 1e-12 * covariances.diagonal(axis1=1, axis2=2))


def _raised(covariances: Floats, floor: Floats) -> Floats:
    """Covariances that are at least the diagonal `floor` in every direction."""
    roots = np.sqrt(_conditioned(floor, covariances))
    units = roots[:, :, None] * roots[:, None]
    sizes, axes = np.linalg.eigh(covariances / units)
    raised = covariances + axes * np.maximum(1 - sizes, 0)[:, None] @ axes.transpose(0, 2, 1) * units
    return np.asarray((raised + raised.transpose(0, 2, 1)) / 2)


def _whitening(covariances: Floats) -> tuple[Floats, Floats]:
    """For each state, the matrix that makes its offsets standard normal, and its log-density at the mean."""
    roots = np.linalg.cholesky(covariances)
    constants = -np.log(roots.diagonal(axis1=1, axis2=2) * np.sqrt(2 * np.pi)).sum(axis=1)
    return np.linalg.inv(roots).astype(np.float64), constants


def _by_column(rows: Floats, known: Bools) -> Floats:
    """The `known` columns as (columns, steps): NumPy is several times faster with the long axis last."""
    return np.ascontiguousarray(rows.T if known.all() else rows.T[known])


def _patterns(observations: Floats) -> Iterator[tuple[slice | Ints, Bools]]:
    """The steps that have each set of known dimensions, leaving out those with none."""
    known = ~np.isnan(observations)
    if known.all():
        yield slice(None), known[0]
        return
    patterns, which = np.unique(known, axis=0, return_inverse=True)
    yield from ((np.flatnonzero(which == k), pattern) for k, pattern in enumerate(patterns) if pattern.any())
