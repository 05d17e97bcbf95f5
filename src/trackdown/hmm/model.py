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
from trackdown.hmm.emissions.base import Emission, Family
from trackdown.hmm.emissions.categorical import Categorical
from trackdown.hmm.emissions.evidence import Evidence, unpacked_logs
from trackdown.hmm.inference import passes, paths, two_filter
from trackdown.hmm.learning.tables import free_entries
from trackdown.hmm.online import Filter
from trackdown.hmm.reading.labelling import axis_labels, is_plain
from trackdown.hmm.reading.observations import read
from trackdown.hmm.reading.sequences import Batch, over_batches, runs_on, sequence_bounds
from trackdown.hmm.results import Decoding, Posterior, Sample


class HMM:
    """A hidden Markov model. It is checked when built, and does not change.

    Inference costs one pass over the transition's nonzeros a step. No state is lost to underflow,
    however unlikely it becomes. Observations are one sequence, a list of sequences, or
    several joined ones with their `lengths`. Sequences are spread over the cores.

    Parameters
    ----------
    start : (states,)
        The distribution of the state at the first observation.
    transition : (states, states), dense or SciPy sparse
        Indexed [from, to]. For a time-varying chain, a list or array of one matrix a step.
    emission : (states, symbols), or an `Emission`
    states, symbols : optional names
        Mappings and pandas objects are read by these labels. By default they are the labels of the tables.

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
            chain.states = self._states
        self._chain = chain.over(self._states)
        self._start = frozen(inputs.distribution(start, self._states, "start"))
        if emission.n_states != self.n_states:
            raise InputError(f"start has {self.n_states} states, but emission has {emission.n_states}")
        self._emission = emission.over(self._states)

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

    @cached_property
    def free_parameters(self) -> dict[str, int]:
        """How many numbers fitting may change in each part. Zeros are not free, unless a fit arrived at them."""
        emitted = self._emission.free_parameters() if isinstance(self._emission, Family) else {}
        return {"start": free_entries(self._start[None]), "transition": free_entries(self._chain.stacked)} | emitted

    @cached_property
    def packed_start(self) -> Floats:
        """`start` in the form that the recursions take."""
        packed: Floats = Evidence.from_probabilities(self._start[None].copy()).table[0]
        return packed

    @cached_property
    def _log_start(self) -> Floats:
        return unpacked_logs(self._start)

    def with_emission(self, emission: Emission) -> "HMM":
        """This model, with an emission of the same form and the same number of free parameters."""
        if emission is self._emission:
            return self
        if type(emission) is not type(self._emission) or emission.n_states != self.n_states:
            raise InputError(f"the emission must be a {type(self._emission).__name__} with {self.n_states} states")
        other = copy(self)
        other._emission = emission.over(self._states)
        return other

    def log_likelihood(self, observations: Any, lengths: ArrayLike | None = None) -> float:
        """``log p(observations)``, or -inf if they are impossible. Memory does not grow with their length."""
        return fsum(self._forward(*self.split(observations, lengths), passes.NO_BELIEFS).tolist())

    def filter(self, observations: Any, lengths: ArrayLike | None = None) -> Posterior:
        """The belief at each step, given the observations up to and including it."""
        prepared, bounds = self.split(observations, lengths)
        beliefs = np.empty((len(prepared), self.n_states))
        return Posterior(beliefs, self._forward(prepared, bounds, beliefs), self._states)

    def smooth(self, observations: Any, lengths: ArrayLike | None = None, *, lag: int | None = None) -> Posterior:
        """The belief at each step, given its whole sequence.

        With a `lag`, each belief sees only that many later steps, at `lag` times the cost.
        """
        prepared, bounds = self.split(observations, lengths)
        if lag is not None and checks.whole_number(lag, "lag", least=0) >= np.diff(bounds).max() - 1:
            lag = None
        beliefs = np.empty((len(prepared) + 1, self.n_states))

        def run(chain: Chain, batch: Batch) -> Floats:
            seen = prepared[batch.steps]
            parts = self.packed_start, chain, self._emission, seen, batch
            if lag is None:
                return two_filter.smooth(*parts, beliefs[batch.steps.start :], count=False)[0]
            totals = passes.forward(*parts, beliefs[batch.steps], kept=[])
            passes.backward_lagged(chain, self._emission, seen, batch.bounds, beliefs[batch.steps], lag)
            return totals

        return Posterior(beliefs[:-1], self._each_batch(run, bounds), self._states)

    def viterbi(self, observations: Any, lengths: ArrayLike | None = None) -> Decoding:
        """The likeliest path, and its joint log-probability with the observations. Ties go to lower indices."""
        prepared, bounds = self.split(observations, lengths)
        path = np.empty(len(prepared), dtype=np.intp)

        def run(chain: Chain, batch: Batch) -> Floats:
            steps = batch.steps
            return paths.viterbi(self._log_start, chain, self._emission, prepared[steps], batch, path[steps])

        return Decoding(path, self._each_batch(run, bounds), self._states)

    def sample_paths(
        self, observations: Any, lengths: ArrayLike | None = None, *, count: int = 1, rng: Seed = None
    ) -> Ints:
        """Draw paths of state indices from the posterior, shape (count, steps)."""
        prepared, bounds = self.split(observations, lengths)
        uniforms = generator(rng).random((checks.whole_number(count, "count"), len(prepared)))

        def run(chain: Chain, batch: Batch) -> Ints:
            packed = np.empty((batch.bounds[-1], self.n_states))
            passes.forward(self.packed_start, chain, self._emission, prepared[batch.steps], batch, packed, kept=[])
            return paths.sample_paths(chain, packed, batch.bounds, uniforms[:, batch.steps].copy())

        return over_batches(run, bounds, self._chain, lambda parts: np.hstack(list(parts)))

    def online(self, belief: VectorLike | None = None) -> Filter:
        """A filter that takes one observation at a time, from `start` or from another `belief`."""
        return Filter(self, belief)

    def forecast(self, belief: VectorLike, steps: int = 1, *, start_step: int = 0) -> Floats:
        """The distribution of the state 1 to `steps` steps after `belief`, shape (steps, states).

        `start_step` is the step that `belief` is about, which matters to a time-varying chain.
        """
        current = inputs.distribution(belief, self._states, "belief")
        if start_step:
            checks.whole_number(start_step, "start_step", least=0)
        ahead = np.empty((checks.whole_number(steps, "steps"), self.n_states))
        for step in range(steps):
            current = np.maximum(passes.predict(self._chain, start_step + step, current), 0.0, out=ahead[step])
        return ahead

    def forecast_observations(self, belief: VectorLike, steps: int = 1, *, start_step: int = 0) -> Any:
        """What will be observed 1 to `steps` steps after `belief`.

        That is the chance of each symbol, shape (steps, symbols), or the `Moments` of numbers.
        """
        return self._emission.expected(self.forecast(belief, steps, start_step=start_step))

    def stationary(self) -> Floats:
        """The long-run share of time in each state. Where that depends on the start, it is from `start`."""
        if self._chain.varying:
            raise InputError("a time-varying chain has no stationary distribution")
        return linear.long_run(self._chain.matrix(), self._start)

    def save(self, path: PathLike) -> None:
        """Write the model to one versioned file, atomically and without pickle."""
        content = storage.describe(self._start, self._chain, self._emission, self._states)
        archive.save(path, *storage.FORMAT, content | {"free_parameters": self.free_parameters})

    @classmethod
    def load(cls, path: PathLike) -> "HMM":
        """Read what `save` wrote."""

        def build(free_parameters: dict[str, int] | None, **content: Any) -> HMM:
            model = cls(**storage.restore(content))
            model.free_parameters = free_parameters or model.free_parameters
            return model

        return archive.load(path, *storage.FORMAT, build, storage.MIGRATIONS)

    @classmethod
    def from_hmmlearn(cls, model: Any) -> "HMM":
        """Convert a fitted `CategoricalHMM`, `GaussianHMM` or `PoissonHMM`."""
        return cls(**storage.from_hmmlearn(model))

    def sample(self, lengths: int | ArrayLike, *, rng: Seed = None) -> Sample:
        """Draw one sequence of the given length, or several, end to end, from a list of lengths."""
        rng = generator(rng)
        bounds = sequence_bounds(lengths if isinstance(lengths, Iterator) else np.atleast_1d(lengths))
        firsts = rng.choice(self.n_states, len(bounds) - 1, p=self._start)
        if runs_on(self._chain, bounds):
            stretches = zip(firsts[:, None], pairwise(bounds.tolist()), strict=True)
            walks = [
                self._chain.during(slice(begin, end)).walk(first, np.array([0, end - begin]), rng)
                for first, (begin, end) in stretches
            ]
            path = np.concatenate(walks)
        else:
            path = self._chain.walk(firsts, bounds, rng)
        return Sample(path, self._emission.sample(path, rng))

    def split(self, observations: Any, lengths: ArrayLike | None) -> tuple[Array, Ints]:
        """Check observations against this model. Returns them as an array, and the sequences' bounds."""
        prepared, bounds = read(self._emission, observations, lengths)
        if self._chain.varying:
            runs_on(self._chain, bounds)
        return prepared, bounds

    def _forward(self, prepared: Array, bounds: Ints, beliefs: Floats) -> Floats:
        def run(chain: Chain, batch: Batch) -> Floats:
            if not len(beliefs) and two_filter.pays(chain, batch):
                return np.array([two_filter.log_likelihood(self.packed_start, chain, self._emission, prepared)])
            return passes.forward(
                self.packed_start, chain, self._emission, prepared[batch.steps], batch, beliefs[batch.steps]
            )

        return self._each_batch(run, bounds)

    def _each_batch(self, run: Callable[[Chain, Batch], Floats], bounds: Ints) -> Floats:
        if len(bounds) == 2:
            return run(self._chain, Batch(slice(0, bounds.item(1)), slice(0, 1), bounds, True))
        return over_batches(run, bounds, self._chain, lambda parts: np.concatenate(list(parts)))

    def __repr__(self) -> str:
        return f"HMM({self.n_states} states, {self._emission!r})"


def _states_of(start: Any, chain: Chain, emission: Emission) -> Labels:
    """The states by the transition's labels, or else by those on which the other parts agree."""
    if chain.states is not None and chain.states.named:
        return chain.states
    if is_plain([start] if type(start) is list else start) and not emission.state_labels():
        return Labels("state", chain.n_states)
    found = [inputs.names_on(start), *map(list, emission.state_labels())]
    complete = [names for names in found if names and len(names) == chain.n_states]
    return axis_labels("state", None, None, *complete) or Labels("state", chain.n_states)
