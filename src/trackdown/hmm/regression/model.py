"""A hidden Markov model with covariates or autoregression, and the questions it answers."""

from collections.abc import Hashable
from copy import copy
from dataclasses import asdict
from math import fsum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Array, Floats, Seed, frozen
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.numerics.seeding import generator
from trackdown.core.storage import archive
from trackdown.core.storage.files import PathLike, blaming
from trackdown.hmm.emissions.base import Emission, Family
from trackdown.hmm.emissions.sensors import Sensors, records
from trackdown.hmm.model import HMM
from trackdown.hmm.reading.containers import Observations
from trackdown.hmm.reading.rows import By, Rows, Table, read_table
from trackdown.hmm.reading.sequences import sequence_bounds
from trackdown.hmm.regression.course import Course
from trackdown.hmm.regression.covariates import Covariate, design
from trackdown.hmm.regression.histories import latest
from trackdown.hmm.regression.logits import Logits
from trackdown.hmm.regression.parts import Name, parts_of
from trackdown.hmm.regression.reading import observed, table_of
from trackdown.hmm.regression.regression import Regression
from trackdown.hmm.regression.stationary import Stationary
from trackdown.hmm.regression.storage import describe_part, restore_covariates, restore_part
from trackdown.hmm.results import Decoding, Posterior, Sample

FORMAT = "regression HMM", 1


class Unfolded(NamedTuple):
    """A model on one table: a plain `hmm` whose states are its histories, and the `logs` which that observes.

    History h is in the state ``h % n_states``. `prepared` is what the model's emission takes. `starts` has the
    distribution of each sequence's first history. Under covariates that is in `logs`, and the start of `hmm` is even.
    """

    hmm: HMM
    logs: Floats
    prepared: Array
    rows: Rows
    starts: Floats


class RegressionHMM:
    r"""A hidden Markov model with covariates or autoregression, from `learn`, `fit` or `load`. It does not change.

    Its methods take what `HMM`'s take: a table, which must have the covariates' columns, with its `lengths` or an id
    to tell its sequences `by`. The covariates $z_t$ of a row drive the move into that row:

    $$A_t(i, j) \propto \exp(\beta_{0ij} + \sum_k \beta_{kij} z_{tk})$$

    Attributes
    ----------
    states : Labels
    coefficients : (1 + terms, states, states) array
        The $\beta$. With covariates, those of staying are 0. The intercept of a move that cannot be made is -inf.
    covariates : tuple of Covariate
        Those of the transitions.
    emission : Emission
        A column whose mean has covariates or autoregression is a `Regression`.
    columns : tuple
        The names of the observed columns. There are none if it was fitted to a bare series.
    is_stationary : bool
        Whether each sequence starts in the stationary distribution of its first row's matrix.
    """

    def __init__(
        self,
        start: Floats | None,
        coefficients: Floats,
        emission: Emission,
        *,
        states: Labels,
        covariates: tuple[Covariate, ...],
        columns: tuple[Hashable, ...],
    ) -> None:
        self._start, self._logits = start, Logits.of(coefficients)
        self.coefficients, self.emission = frozen(self._logits.as_array()), emission
        self.states, self.covariates, self.columns = states, covariates, columns
        self.is_stationary = start is None
        regressions = [part for part in parts_of(emission).values() if isinstance(part, Regression)]
        self._memory = max((part.memory for part in regressions), default=0)
        self._mean_covariates = tuple(dict.fromkeys(each for part in regressions for each in part.covariates))

    @property
    def n_states(self) -> int:
        """How many states there are."""
        return len(self.states)

    @property
    def start(self) -> Floats:
        """The distribution of the first row's state. If it is stationary, that with the covariates at their centres."""
        return Stationary(self.transition).distribution if self._start is None else self._start

    @property
    def transition(self) -> Floats:
        """The transition matrix with the covariates at their centres."""
        return np.asarray(self._logits.table(self._logits.probabilities()))

    @property
    def all_covariates(self) -> tuple[Covariate, ...]:
        """Those of the transitions and of the means: what a table needs besides the observed `columns`."""
        return tuple(dict.fromkeys(self.covariates + self._mean_covariates))

    def transitions(self, covariates: Observations) -> Floats:
        """The transition matrix into each row of a table.

        Parameters
        ----------
        covariates : table
            In their own units, such as ``{"dist_water": [0, 500, 1000]}``.

        Returns
        -------
        (rows, states, states) array
        """
        table = read_table(covariates)
        needed = np.ones(table.rows.bounds[-1], bool)
        terms = np.column_stack([needed, design(self.covariates, table, needed)])
        return table.rows.by_row(np.asarray(self._logits.table(self._logits.probabilities(terms))))

    def log_likelihood(self, observations: Observations, lengths: ArrayLike | None = None, *, by: By = None) -> float:
        """As `HMM.log_likelihood`. With autoregression, it is conditional on each sequence's first `order` rows.

        Parameters
        ----------
        observations, lengths, by
            A table with the observed columns and the covariates, and how it splits into sequences.

        Returns
        -------
        float
        """
        return fsum(self.log_likelihoods(observations, lengths, by=by).tolist())

    def log_likelihoods(self, observations: Observations, lengths: ArrayLike | None = None, *, by: By = None) -> Floats:
        """`log_likelihood` of each sequence by itself, shape (sequences,)."""
        hmm, logs, _, rows, _ = self._unfolded(observations, lengths, by)
        return hmm.log_likelihoods(logs, rows.lengths)

    def filter(self, observations: Observations, lengths: ArrayLike | None = None, *, by: By = None) -> Posterior:
        """As `HMM.filter`: the belief at each row, given the observations up to and including it.

        Parameters
        ----------
        observations, lengths, by
            A table with the observed columns and the covariates, and how it splits into sequences.

        Returns
        -------
        Posterior
        """
        hmm, logs, _, rows, _ = self._unfolded(observations, lengths, by)
        return self._over_states(hmm.filter(logs, rows.lengths), rows)

    def smooth(self, observations: Observations, lengths: ArrayLike | None = None, *, by: By = None) -> Posterior:
        """As `HMM.smooth`: the belief at each row, given its whole sequence.

        Parameters
        ----------
        observations, lengths, by
            A table with the observed columns and the covariates, and how it splits into sequences.

        Returns
        -------
        Posterior
        """
        hmm, logs, _, rows, _ = self._unfolded(observations, lengths, by)
        return self._over_states(hmm.smooth(logs, rows.lengths), rows)

    def viterbi(self, observations: Observations, lengths: ArrayLike | None = None, *, by: By = None) -> Decoding:
        """As `HMM.viterbi`: the likeliest path of states.

        Parameters
        ----------
        observations, lengths, by
            A table with the observed columns and the covariates, and how it splits into sequences.

        Returns
        -------
        Decoding
        """
        hmm, logs, _, rows, _ = self._unfolded(observations, lengths, by)
        decoded = hmm.viterbi(logs, rows.lengths)
        return Decoding._of(decoded.path % self.n_states, decoded.log_probabilities, self.states, rows)

    def sample(
        self,
        lengths: int | ArrayLike | None = None,
        *,
        covariates: Observations | None = None,
        by: By = None,
        rng: Seed = None,
    ) -> Sample:
        """Draw states and observations from the model.

        Parameters
        ----------
        lengths : int or list of int, optional
            The length of one sequence, or those of several.
        covariates : table, optional
            A step is drawn for each of its rows. A model with covariates needs it.
        by : column name, optional
            Splits that table into a sequence for each id in this column.
        rng : int or numpy.random.Generator, optional

        Returns
        -------
        Sample
            In the order of the table's rows.
        """
        rng, sizes = generator(rng), None if lengths is None else np.atleast_1d(lengths)
        if covariates is not None:
            table = read_table(covariates, sizes, by)
        elif sizes is None or self.all_covariates:
            raise InputError("pass a table as `covariates=`" if self.all_covariates else "pass the `lengths` to draw")
        else:
            table = Table(None, None, Rows(sequence_bounds(sizes)))
        path, bounds = self._walk(table, rng), table.rows.bounds
        drawn = {
            name: part.draw(path, table, rng) if isinstance(part, Regression) else part.sample(path, rng)
            for name, part in parts_of(self.emission).items()
        }
        observations = drawn[None] if None in drawn else records({str(name): drawn[name] for name in drawn})
        labels = self.emission._column_labels() or (list(self.columns) if None in drawn else None)
        return Sample(table.rows.by_row(path), table.rows.by_row(observations), self.states, bounds, labels, table.rows)

    def save(self, path: PathLike) -> None:
        """Write the model to one versioned file, atomically and without pickle.

        Parameters
        ----------
        path : str or Path
        """
        content = {
            "start": self._start,
            "coefficients": self.coefficients,
            "parts": [(name, describe_part(part)) for name, part in parts_of(self.emission).items()],
            "states": self.states.given(),
            "covariates": list(map(asdict, self.covariates)),
            "columns": self.columns,
        }
        archive.save(path, *FORMAT, content)

    @classmethod
    def load(cls, path: PathLike) -> "RegressionHMM":
        """Read what `save` wrote.

        Parameters
        ----------
        path : str or Path

        Returns
        -------
        RegressionHMM
        """

        def build(start: Any, coefficients: Floats, parts: Any, states: Any, covariates: Any, columns: Any) -> Any:
            emissions = {name: restore_part(**part) for name, part in parts}
            emission = emissions[None] if None in emissions else Sensors(**emissions)
            labels, covariates = Labels("state", coefficients.shape[1], states), restore_covariates(covariates)
            return cls(start, coefficients, emission, states=labels, covariates=covariates, columns=columns)

        model: RegressionHMM = archive.load(path, *FORMAT, build)
        return model

    @property
    def _free_parameters(self) -> dict[str, int]:
        starts = 0 if self._start is None else int(np.count_nonzero(self._start)) - 1
        own = {"start": starts, "transition": self._logits.coefficients.size}
        return own | self.emission.free_parameters() if isinstance(self.emission, Family) else own

    def _with(self, start: Floats | None, coefficients: Floats, emission: Emission) -> "RegressionHMM":
        names: dict[str, Any] = {"states": self.states, "covariates": self.covariates, "columns": self.columns}
        return RegressionHMM(start, coefficients, emission, **names)

    def _with_emission(self, emission: Emission) -> "RegressionHMM":
        other = copy(self)
        other.emission = emission
        return other

    def _prepare(self, table: Table) -> Array:
        """What the emission takes of a table."""

        def values(name: Name, part: Emission) -> Any:
            own = observed(table, self.columns if name is None else (name,))
            if not isinstance(part, Regression):
                return own
            with blaming(f"column {name!r}" if name else "the observations"):
                return part.steps_of(own, table)

        given = {name: values(name, part) for name, part in parts_of(self.emission).items()}
        return self.emission.prepare(given.get(None, given))

    def _terms(self, table: Table) -> Floats | None:
        """Of the move into each step, with the intercept's. No move leads to a first row, which may lack them."""
        if not self.covariates:
            return None
        needed = np.ones(table.rows.bounds[-1], bool)
        needed[table.rows.bounds[:-1]] = False
        return np.column_stack([np.ones(len(needed)), design(self.covariates, table, needed)])

    def _course(self, table: Table, memory: int) -> Course:
        terms, bounds = self._terms(table), table.rows.bounds
        matrices = np.asarray(self._logits.table(self._logits.probabilities(terms)))
        starts = Stationary.at_firsts(matrices, bounds).distribution if self._start is None else self._start
        return Course(starts, matrices, bounds, memory)

    def _unfolded(self, observations: Observations, lengths: ArrayLike | None, by: By) -> Unfolded:
        table = table_of(observations, lengths, by)
        prepared = self._prepare(table)
        course = self._course(table, self._memory)
        hmm, logs = course.as_hmm(self.emission.log_likelihoods(prepared))
        return Unfolded(hmm, logs, prepared, table.rows, course.first_beliefs())

    def _over_states(self, posterior: Posterior, rows: Rows) -> Posterior:
        return Posterior._of(latest(posterior.beliefs, self.n_states), posterior.log_likelihoods, self.states, rows)

    def _walk(self, table: Table, rng: np.random.Generator) -> Array:
        """A path from the chain alone, which is its posterior when nothing is observed."""
        hmm, logs = self._course(table, 0).as_hmm(np.zeros((table.rows.bounds[-1], self.n_states)))
        return np.asarray(hmm.sample_paths(logs, table.rows.lengths, rng=rng)[0])

    def __repr__(self) -> str:
        driven = f", moved by {', '.join(str(each.name) for each in self.covariates)}" if self.covariates else ""
        return f"RegressionHMM({counted(self.n_states, 'state')}{driven}, {self.emission!r})"


def load(path: PathLike) -> HMM | RegressionHMM:
    """Read a saved model of either kind.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    HMM or RegressionHMM
    """
    return RegressionHMM.load(path) if archive.holds(path, FORMAT[0]) else HMM.load(path)
