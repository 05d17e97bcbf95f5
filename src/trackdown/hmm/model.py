"""The hidden Markov model, and the questions it answers."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property
from itertools import pairwise
from math import fsum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Array, Floats, Ints, Matrix, Seed, frozen
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.numerics import linear
from trackdown.core.numerics.seeding import generator
from trackdown.core.reading import checks, inputs
from trackdown.core.reading.inputs import TableLike, VectorLike
from trackdown.core.storage import archive
from trackdown.core.storage.files import PathLike
from trackdown.hmm import storage
from trackdown.hmm.chains.chain import Chain
from trackdown.hmm.chains.layout import Layout
from trackdown.hmm.emissions.base import Emission, Expected, Family
from trackdown.hmm.emissions.categorical import Categorical
from trackdown.hmm.forecasts import Forecast
from trackdown.hmm.inference import decoding, fixed_lag, passes, path_sampling, two_filter
from trackdown.hmm.inference.arguments import Stretch
from trackdown.hmm.inference.packed import pack_in_place, unpacked_logs
from trackdown.hmm.learning.tables import free_entries
from trackdown.hmm.online import Filter
from trackdown.hmm.reading.containers import Observations
from trackdown.hmm.reading.labelling import axis_labels, is_plain, plain_distributions
from trackdown.hmm.reading.observations import read
from trackdown.hmm.reading.rows import By, Rows
from trackdown.hmm.reading.sequences import Batch, over_batches, runs_on, sequence_bounds
from trackdown.hmm.results import Decoding, Posterior, Sample


class HMM:
    """A hidden Markov model. It is checked when built, and does not change.

    Inference costs one pass over the transition's nonzeros a step. No state is lost to underflow,
    however unlikely it becomes. Observations are one sequence, a list of sequences, several joined ones with their
    `lengths`, or a table with a column of ids to tell them `by`. Results follow the order of the rows, and
    `to_frame()` has their index. Sequences are spread over the cores.

    Parameters
    ----------
    start : (states,)
        The distribution of the state at the first observation.
    transition : (states, states), dense or SciPy sparse
        Indexed [from, to]. For a time-varying chain, a list or array of one matrix a step.
    emission : (states, symbols), or an Emission
    states, symbols : iterable, optional
        Names, by which mappings and pandas objects are read. By default they are the labels of the tables.

    References
    ----------
    L. R. Rabiner, "A tutorial on hidden Markov models and selected applications in speech recognition",
    Proceedings of the IEEE 77(2), 1989.

    Examples
    --------
    >>> weather = HMM([0.5, 0.5], [[0.7, 0.3], [0.3, 0.7]], [[0.9, 0.1], [0.2, 0.8]],
    ...               states=["rain", "sun"], symbols=["umbrella", "none"])
    >>> weather.filter(["umbrella", "umbrella", "none"])["rain"].round(3)
    array([0.818, 0.883, 0.191])
    """

    def __init__(
        self,
        start: VectorLike,
        transition: TableLike | Sequence[TableLike] | Chain,
        emission: TableLike | Emission,
        *,
        states: Iterable[Hashable] | None = None,
        symbols: Iterable[Hashable] | None = None,
    ) -> None:
        if not isinstance(emission, Emission):
            emission = Categorical(emission, symbols=symbols)
        elif symbols is not None:
            raise InputError("`symbols` names the columns of an emission matrix; give them to Categorical instead")
        labels = axis_labels("state", states, None)
        chain = transition if isinstance(transition, Chain) else Chain(transition, states=labels)
        self._states = labels or _states_of(start, chain, emission)
        if chain is not transition:
            chain._states = self._states
        self._chain = chain._over(self._states)
        self._start = self._distribution(start, "start")
        if emission.n_states != len(self._start):
            raise InputError(f"start has {self.n_states} states, but emission has {emission.n_states}")
        self._emission = emission._over(self._states)

    @property
    def start(self) -> Floats:
        """The distribution of the state at the first observation."""
        return self._start

    @property
    def transition(self) -> Matrix | list[Matrix]:
        """The transition matrix, or one for each step."""
        matrices = [self._chain.matrix(step) for step in range(self._chain.n_matrices)]
        return matrices if self._chain.varying else matrices[0]

    @property
    def chain(self) -> Chain:
        """The checked transitions."""
        return self._chain

    @property
    def emission(self) -> Emission:
        """The emission family, with its parameters as attributes."""
        return self._emission

    @property
    def states(self) -> Labels:
        """The states' names."""
        return self._states

    @property
    def n_states(self) -> int:
        """How many states there are."""
        return len(self._start)

    def log_likelihood(self, observations: Observations, lengths: ArrayLike | None = None, *, by: By = None) -> float:
        """How likely the observations are, by the forward algorithm. Memory does not grow with their length.

        Parameters
        ----------
        observations
            One sequence, or a list of them.
        lengths : list of int, optional
            Splits `observations` into sequences.
        by : column name, optional
            Splits a table into a sequence for each id in this column.

        Returns
        -------
        float
            The logarithm of their probability or density, or -inf if they are impossible.
        """
        return fsum(self.log_likelihoods(observations, lengths, by=by).tolist())

    def log_likelihoods(self, observations: Observations, lengths: ArrayLike | None = None, *, by: By = None) -> Floats:
        """`log_likelihood` of each sequence by itself, shape (sequences,)."""
        prepared, rows = self._read_rows(observations, lengths, by)
        return self._each_batch(two_filter.log_likelihoods, self._packed_start, prepared, rows.bounds)

    def filter(self, observations: Observations, lengths: ArrayLike | None = None, *, by: By = None) -> Posterior:
        """The belief at each step, given the observations up to and including it, by the forward algorithm.

        Parameters
        ----------
        observations
            One sequence, or a list of them.
        lengths : list of int, optional
            Splits `observations` into sequences.
        by : column name, optional
            Splits a table into a sequence for each id in this column.

        Returns
        -------
        Posterior
            Its `beliefs` are (steps, states).

        Raises
        ------
        ImpossibleEvidenceError
            With the first step that no path can explain.
        """
        prepared, rows = self._read_rows(observations, lengths, by)
        return Posterior._of(*self._filtered(prepared, rows.bounds), self._states, rows)

    def smooth(
        self, observations: Observations, lengths: ArrayLike | None = None, *, by: By = None, lag: int | None = None
    ) -> Posterior:
        """The belief at each step, given its whole sequence, by the forward-backward algorithm.

        Parameters
        ----------
        observations
            One sequence, or a list of them.
        lengths : list of int, optional
            Splits `observations` into sequences.
        by : column name, optional
            Splits a table into a sequence for each id in this column.
        lag : int, optional
            Each belief sees only this many later steps, at `lag` times the cost.

        Returns
        -------
        Posterior
            Its `beliefs` are (steps, states).

        Raises
        ------
        ImpossibleEvidenceError
            With the first step that no path can explain.
        """
        prepared, rows = self._read_rows(observations, lengths, by)
        if lag is not None and checks.whole_number(lag, "lag", least=0) >= rows.lengths.max() - 1:
            lag = None
        return Posterior._of(*self._smoothed(prepared, rows.bounds, lag), self._states, rows)

    def viterbi(self, observations: Observations, lengths: ArrayLike | None = None, *, by: By = None) -> Decoding:
        """The likeliest path of states, by the Viterbi algorithm. Ties go to lower indices.

        Parameters
        ----------
        observations
            One sequence, or a list of them.
        lengths : list of int, optional
            Splits `observations` into sequences.
        by : column name, optional
            Splits a table into a sequence for each id in this column.

        Returns
        -------
        Decoding
            The `path`, and its joint `log_probability` with the observations.

        Raises
        ------
        ImpossibleEvidenceError
            With the first step that no path can explain.
        """
        prepared, rows = self._read_rows(observations, lengths, by)
        path = np.empty(len(prepared), np.intp)

        def run(stretch: Stretch) -> Floats:
            return decoding.decode(stretch, path[stretch.batch.steps])

        return Decoding._of(path, self._each_batch(run, self._log_start, prepared, rows.bounds), self._states, rows)

    def sample_paths(
        self,
        observations: Observations,
        lengths: ArrayLike | None = None,
        *,
        by: By = None,
        count: int = 1,
        rng: Seed = None,
    ) -> Ints:
        """Draw paths from the posterior, by forward filtering and backward sampling.

        Parameters
        ----------
        observations
            One sequence, or a list of them.
        lengths : list of int, optional
            Splits `observations` into sequences.
        by : column name, optional
            Splits a table into a sequence for each id in this column.
        count : int
            How many independent paths to draw.
        rng : int or numpy.random.Generator, optional

        Returns
        -------
        (count, steps) array of int
            The states' indices.
        """
        prepared, rows = self._read_rows(observations, lengths, by)
        uniforms = generator(rng).random((checks.whole_number(count, "count"), len(prepared)))

        def run(stretch: Stretch) -> Ints:
            return path_sampling.sample_paths(stretch, uniforms[:, stretch.batch.steps].copy())

        return rows.by_row(self._each_batch(run, self._packed_start, prepared, rows.bounds).T).T

    def online(self, belief: VectorLike | None = None) -> Filter:
        """A `Filter` that takes one observation at a time, from `start` or from another `belief`.

        Parameters
        ----------
        belief : (states,), optional
            The distribution at step 0.

        Returns
        -------
        Filter
        """
        return Filter(self, belief)

    def forecast(self, belief: VectorLike, steps: int = 1, *, start_step: int = 0) -> Forecast:
        """The distribution of the state 1 to `steps` steps after `belief`.

        Parameters
        ----------
        belief : (states,)
        steps : int
        start_step : int
            The step that `belief` is about, which matters to a time-varying chain.

        Returns
        -------
        Forecast
            An array of shape (steps, states).
        """
        return Forecast._of(self._ahead(belief, steps, start_step), self._states)

    def forecast_observations(self, belief: VectorLike, steps: int = 1, *, start_step: int = 0) -> Expected:
        """What will be observed 1 to `steps` steps after `belief`. The arguments are those of `forecast`.

        Returns
        -------
        Forecast, Moments or dict
            The probability of each symbol, shape (steps, symbols), or the mean and variance of numbers.
            `Sensors` give one of those for each sensor.
        """
        return self._emission.expected(self._ahead(belief, steps, start_step))

    def stationary(self) -> Floats:
        """The long-run share of time in each state, shape (states,). Where the start matters, it is `start`."""
        if self._chain.varying:
            raise InputError("a time-varying chain has no stationary distribution")
        return linear.long_run(self._chain.matrix(), self._start)

    def sample(self, lengths: int | ArrayLike, *, rng: Seed = None) -> Sample:
        """Draw states and observations from the model.

        Parameters
        ----------
        lengths : int or list of int
            The length of one sequence, or those of several.
        rng : int or numpy.random.Generator, optional

        Returns
        -------
        Sample
            Its `path` and `observations` hold the sequences end to end.
        """
        rng, chain = generator(rng), self._chain._layout
        bounds = sequence_bounds(lengths if isinstance(lengths, Iterator) else np.atleast_1d(lengths))
        firsts = rng.choice(self.n_states, len(bounds) - 1, p=self._start)
        if runs_on(chain, bounds):
            walks = [
                chain.during(slice(begin, end)).walk(firsts[k : k + 1], np.array([0, end - begin]), rng)
                for k, (begin, end) in enumerate(pairwise(bounds.tolist()))
            ]
            path = np.concatenate(walks)
        else:
            path = chain.walk(firsts, bounds, rng)
        emission = self._emission
        return Sample(path, emission.sample(path, rng), self._states, bounds, emission._column_labels())

    def save(self, path: PathLike) -> None:
        """Write the model to one versioned file, atomically and without pickle.

        Parameters
        ----------
        path : str or Path
            An emission of your own is refused, unless it is a `Law`.
        """
        content = {
            "start": self._start,
            "transition": self.transition,
            "emission": storage.describe_emission(self._emission),
            "states": self._states.given(),
            "free_parameters": self._free_parameters,
        }
        archive.save(path, *storage.FORMAT, content)

    @classmethod
    def load(cls, path: PathLike) -> "HMM":
        """Read what `save` wrote.

        Parameters
        ----------
        path : str or Path
            Files of earlier releases open too.

        Returns
        -------
        HMM
        """

        def build(free_parameters: dict[str, int] | None, emission: dict[str, Any], **content: Any) -> HMM:
            model = cls(emission=storage.restore_emission(emission), **content)
            model._free_parameters = free_parameters or model._free_parameters
            return model

        return archive.load(path, *storage.FORMAT, build, storage.MIGRATIONS)

    @classmethod
    def from_hmmlearn(cls, model: object) -> "HMM":
        """Convert hmmlearn's categorical, Gaussian, mixture, multinomial or Poisson model, fitted or set by hand.

        Parameters
        ----------
        model : hmmlearn model

        Returns
        -------
        HMM
            With the same likelihoods. Shared variances stay shared.
        """
        return cls(**storage.from_hmmlearn(model))

    @cached_property
    def _free_parameters(self) -> dict[str, int]:
        """How many numbers fitting may change in each part. Zeros are not free, unless a fit arrived at them."""
        own = {"start": free_entries(self._start[None]), "transition": free_entries(self._chain._layout.stacked)}
        return own | self._emission.free_parameters() if isinstance(self._emission, Family) else own

    @cached_property
    def _packed_start(self) -> Floats:
        packed = self._start.copy()
        pack_in_place(packed)
        return packed

    @cached_property
    def _log_start(self) -> Floats:
        return unpacked_logs(self._start)

    def _distribution(self, values: VectorLike, name: str) -> Floats:
        """A read-only copy of a distribution over the states."""
        vector = plain_distributions(values, 1)
        if vector is not None and len(vector) == self._chain._layout.n_states:
            return vector
        return frozen(inputs.distribution(values, self._states, name))

    def _with_emission(self, emission: Emission) -> "HMM":
        """This model, with a variant of its emission that has the same states and free parameters."""
        if emission is self._emission:
            return self
        other = copy(self)
        other._emission = emission
        return other

    def _ahead(self, belief: VectorLike, steps: int, start_step: int) -> Floats:
        current = inputs.distribution(belief, self._states, "belief")
        if start_step:
            start_step = checks.whole_number(start_step, "start_step", least=0)
        if type(steps) is not int or steps < 1:
            steps = checks.whole_number(steps, "steps")
        ahead = np.empty((steps, len(current)))
        for step in range(steps):
            packed = passes.predict(self._chain._layout, start_step + step, current)
            current = np.maximum(packed, 0.0, out=ahead[step])
        return ahead

    def _read(self, observations: Observations, lengths: ArrayLike | None) -> tuple[Array, Ints]:
        """Check observations against this model. Returns them as an array, and the sequences' bounds."""
        prepared, rows = self._read_rows(observations, lengths, None)
        return prepared, rows.bounds

    def _read_rows(self, observations: Observations, lengths: ArrayLike | None, by: By) -> tuple[Array, Rows]:
        """`_read`, with what gives a result the observations' own order and index."""
        prepared, rows = read(self._emission, observations, lengths, by)
        if self._chain._layout.varying and runs_on(self._chain._layout, rows.bounds) and rows.order is not None:
            raise InputError(
                "the chain has a matrix for each row, so each id's rows must lie together; sort both by id"
            )
        return prepared, rows

    def _filtered(self, prepared: Array, bounds: Ints) -> tuple[Floats, Floats]:
        """The beliefs, and the log-likelihood of each sequence."""
        beliefs = np.empty((len(prepared), len(self._start)))

        def run(stretch: Stretch) -> Floats:
            return passes.filtered(stretch, beliefs[stretch.batch.steps])

        return beliefs, self._each_batch(run, self._packed_start, prepared, bounds)

    def _smoothed(self, prepared: Array, bounds: Ints, lag: int | None = None) -> tuple[Floats, Floats]:
        """As `_filtered`."""
        beliefs = np.empty((len(prepared) + 1, len(self._start)))  # `two_filter` needs a spare row.

        def run(stretch: Stretch) -> Floats:
            steps = stretch.batch.steps
            if lag is None:
                return two_filter.smoothed(stretch, beliefs[steps.start :])[0]
            return fixed_lag.smoothed(stretch, beliefs[steps], int(lag))

        return beliefs[:-1], self._each_batch(run, self._packed_start, prepared, bounds)

    def _each_batch(self, run: Callable[[Stretch], Array], prior: Floats, prepared: Array, bounds: Ints) -> Array:
        """What `run` makes of each batch of sequences, joined along its last axis."""
        if len(bounds) == 2:
            batch = Batch(slice(0, len(prepared)), 0, bounds, True)
            return run(Stretch(prior, self._chain._layout, self._emission, prepared, batch))

        def run_batch(chain: Layout, batch: Batch) -> Array:
            return run(Stretch(prior, chain, self._emission, prepared[batch.steps], batch))

        return over_batches(run_batch, bounds, self._chain._layout, lambda parts: np.hstack(list(parts)))

    def __repr__(self) -> str:
        return f"HMM({counted(self.n_states, 'state')}, {self._emission!r})"


def _states_of(start: Any, chain: Chain, emission: Emission) -> Labels:
    """The states by the transition's labels, or else by those on which the other parts agree."""
    if chain._states is not None and chain._states.named:
        return chain._states
    if is_plain(start) and not emission._state_labels():
        return Labels("state", chain.n_states)
    found = [inputs.names_on(start), *map(list, emission._state_labels())]
    complete = [names for names in found if names and len(names) == chain.n_states]
    return axis_labels("state", None, None, *complete) or Labels("state", chain.n_states)
