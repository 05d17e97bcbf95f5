"""The log-likelihood as a function of one unbounded vector, with its exact gradient.

By Fisher's identity, the gradient is that of the expected log-likelihood of states and observations together, with the
expectations held fixed. So one forward-backward pass gives all of it, however many parameters there are. The vector
holds the start's logits, those of the transitions, and the emission's working values.

A `prior` of w adds w imaginary starts, and for each state w moves and w observations. The starts and moves are spread
evenly, and the observations are spread over all the real ones. They simply add to the expected counts.

Source: Cappé, Moulines and Rydén, "Inference in Hidden Markov Models" (2005), section 10.1.3.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from trackdown.core.arrays import Floats, dense
from trackdown.core.running.interrupts import checkpoint
from trackdown.hmm.emissions.base import Emission, Family
from trackdown.hmm.emissions.ranges import PROBABILITY, REAL
from trackdown.hmm.emissions.working import Natural, Working
from trackdown.hmm.inference.packed import unpacked_logs
from trackdown.hmm.learning.problem import CHAIN, Model, Problem, is_varying
from trackdown.hmm.model import HMM
from trackdown.hmm.regression.course import Course, Expected
from trackdown.hmm.regression.covariates import term_names
from trackdown.hmm.regression.logits import Logits
from trackdown.hmm.regression.model import RegressionHMM
from trackdown.hmm.regression.parts import Name, key_of, share_of, with_each
from trackdown.hmm.regression.regression import Regression
from trackdown.hmm.regression.stationary import Stationary


class Point(NamedTuple):
    """The objective at one vector. Its `score` is the log-likelihood plus the logarithm of the prior."""

    score: float
    gradient: Floats
    expected: Expected


class Objective:
    """The problem's score in the coordinates of `model`, whose own working values are `vector`. Its zeros are kept.

    `parameters` has the name, as `frozen` takes it, of what each entry of the vector belongs to.
    """

    def __init__(self, problem: Problem, model: Model) -> None:
        self.problem, self._model = problem, model
        self.start = Logits(model.start[None])
        if isinstance(model, RegressionHMM):
            self.moves, self._memory = model._logits, model._memory
        else:
            self.moves, self._memory = Logits(model.chain.matrix()), 0
        self._fits_start, self._fits_moves = "start" in problem.free, "transition" in problem.free
        self._emission = with_each(model.emission, self._centred)
        self._working = Working(self._emission, problem.frozen) if isinstance(self._emission, Family) else None
        self._fits_emission = bool(self._working and len(self._working.vector))
        parts = [
            self.start.coefficients.ravel() if self._fits_start else np.zeros(0),
            self.moves.coefficients.ravel() if self._fits_moves else np.zeros(0),
            self._working.vector if self._working else np.zeros(0),
        ]
        self.vector = np.concatenate(parts)
        self.parameters = ["start"] * len(parts[0]) + ["transition"] * len(parts[1])
        self.parameters += self._working.parameters if self._working else []
        self._of_moves = slice(len(parts[0]), len(parts[0]) + len(parts[1]))
        self.chain_size = self._of_moves.stop

    def _centred(self, name: Name, part: Emission) -> Emission:
        if not isinstance(part, Regression) or key_of(name, part._mean) in self.problem.frozen:
            return part
        return part.centred(float(share_of(self.problem.prepared, name)[:, -1, 0].mean()))

    def __call__(self, vector: Floats) -> Point:
        checkpoint()
        problem, (start, moves), emission = self.problem, self._chain(vector), self.emission(vector)
        probabilities = moves.probabilities(problem.terms)
        table = moves.table(probabilities)
        stationary = Stationary.at_firsts(dense(table), problem.bounds) if problem.stationary else None
        starts = stationary.distribution if stationary else dense(start.table(start.probabilities()))[0]
        matrices = self._model.chain._layout if isinstance(self._model, HMM) and self._model.chain.varying else table
        logs = emission.log_likelihoods(problem.prepared)
        expected = Course(starts, matrices, problem.bounds, self._memory).expected(problem.labelled(logs))

        parts = [(expected.log_likelihood, np.zeros(0))]
        if self._fits_start:
            parts.append(self._logits_part(start, start.probabilities(), expected.starts.sum(axis=0)[start.columns]))
        if self._fits_moves:
            counts = moves.entries(expected.moves)
            if stationary and problem.terms is None:
                counts = counts + moves.entries(stationary.as_moves(expected.starts.sum(axis=0)))
            elif stationary:
                counts[problem.bounds[:-1]] = moves.entries(stationary.as_moves(expected.starts))
            parts.append(self._logits_part(moves, probabilities, counts, problem.terms))
        if self._fits_emission:
            parts.append(self._emission_part(emission, logs, expected.posteriors))
        scores, gradients = zip(*parts, strict=True)
        return Point(sum(scores), np.concatenate(gradients), expected)

    def _logits_part(
        self, logits: Logits, probabilities: Floats, counts: Floats, terms: Floats | None = None
    ) -> tuple[float, Floats]:
        """The logarithm of their prior, and the score's gradient in their coefficients."""
        if not self.problem.prior:
            return 0.0, logits.gradient(probabilities, counts, terms)
        imagined = logits.evenly() * self.problem.prior / (1 if terms is None else len(terms))
        log_prior = float((imagined * unpacked_logs(probabilities)).sum())
        return log_prior, logits.gradient(probabilities, counts + imagined, terms)

    def _emission_part(self, emission: Any, logs: Floats, posteriors: Floats) -> tuple[float, Floats]:
        assert self._working
        log_prior = 0.0
        if self.problem.prior:
            share = self.problem.prior / self.problem.n_observations * self._model.n_states / logs.shape[1]
            possible = logs > -np.inf
            log_prior, posteriors = share * float(logs.sum(where=possible)), posteriors + share * possible
        return log_prior, self._working.gradient(emission, emission.statistics(self.problem.prepared, posteriors))

    def _chain(self, vector: Floats) -> tuple[Logits, Logits]:
        start = self.start.at(vector[: self._of_moves.start]) if self._fits_start else self.start
        return start, self.moves.at(vector[self._of_moves]) if self._fits_moves else self.moves

    def emission(self, vector: Floats) -> Emission:
        """The emission at a vector, as it is fitted: the lags of an autoregression are centred."""
        return self._working.family(vector[self.chain_size :]) if self._working else self._emission

    def _chain_as_reported(self, vector: Floats) -> tuple[Floats, Logits]:
        start, moves = self._chain(vector)
        if self.problem.stationary:
            return Stationary(dense(moves.table(moves.probabilities()))).distribution, moves
        return dense(start.table(start.probabilities()))[0] if self._fits_start else self._model.start, moves

    def model(self, vector: Floats) -> Model:
        """The model at a vector."""
        old, (start, moves) = self._model, self._chain_as_reported(vector)
        emission = with_each(self.emission(vector), _uncentred)
        if isinstance(old, RegressionHMM):
            return old._with(None if self.problem.stationary else start, moves.as_array(), emission)
        chain = moves.table(moves.probabilities()) if self._fits_moves else old.chain
        model = HMM(start, chain, emission, states=old.states)
        model._free_parameters = old._free_parameters
        return model

    def naturals(self, vector: Floats) -> list[Natural]:
        """All the model's numbers at a vector, as a user reads them. A time-varying transition is left out."""
        return self.of_chain(vector) + self.of_emission(vector)

    def of_chain(self, vector: Floats) -> list[Natural]:
        """The first of the `naturals`, which depend on the `chain_size` first working values."""
        start, moves = self._chain_as_reported(vector)
        starts = zip(self._model.states, start.tolist(), strict=True)
        found = [Natural(f"start[{state}]", value, PROBABILITY, "start") for state, value in starts]
        return found if is_varying(self._model) else [*found, *self._transitions(moves)]

    def of_emission(self, vector: Floats) -> list[Natural]:
        """The other `naturals`, which depend on the other working values."""
        emission = with_each(self.emission(vector), _uncentred)
        return self._with_frozen.naturals(emission, self._model.states) if isinstance(emission, Family) else []

    @cached_property
    def _with_frozen(self) -> Working:
        return Working(cast("Family", self._emission))

    def _transitions(self, moves: Logits) -> Iterator[Natural]:
        """A sparse matrix lists only its nonzeros."""
        states, probabilities = self._model.states, moves.probabilities()
        table = moves.table(probabilities)
        places = np.array([moves.rows, moves.columns]).T
        if isinstance(table, np.ndarray):
            places, probabilities = np.indices(table.shape).reshape(2, -1).T, table.ravel()
        for (i, j), value in zip(places.tolist(), probabilities.tolist(), strict=True):
            yield Natural(f"transition[{states[i]}, {states[j]}]", value, PROBABILITY, "transition")
        if isinstance(self._model, RegressionHMM) and self._model.covariates:
            for term, row in zip(["intercept", *term_names(self._model.covariates)], moves.coefficients, strict=True):
                for i, j, value in zip(moves.rows[moves.free], moves.columns[moves.free], row.tolist(), strict=True):
                    yield Natural(f"transition.{term}[{states[i]}, {states[j]}]", value, REAL, "transition")


def has_gradient(problem: Problem) -> bool:
    """Whether all that is to be fitted has an exact gradient. A `Family` that is no `Law` may have only an M step."""
    emission = problem.first.emission
    if not problem.free.keys() - CHAIN or not isinstance(emission, Family):
        return True
    return Working(emission, problem.frozen).complete


def _uncentred(_: Name, part: Emission) -> Emission:
    return part.centred(0.0) if isinstance(part, Regression) else part
