"""Improve a given model, by `baum_welch` or by `direct` maximum likelihood."""

import warnings
from collections.abc import Iterable
from typing import Any

from numpy.typing import ArrayLike

from trackdown.core.display.words import counted
from trackdown.core.errors import ConvergenceWarning, InputError
from trackdown.core.running.progress import Progress, silent
from trackdown.hmm.emissions.base import Family
from trackdown.hmm.learning.baum_welch import BaumWelch
from trackdown.hmm.learning.design import Design, Form, MeanCovariates, Names
from trackdown.hmm.learning.direct import Direct
from trackdown.hmm.learning.floored import Floored
from trackdown.hmm.learning.posing import Data, Method, StateLabels, checked_weight, chosen
from trackdown.hmm.learning.problem import Model, Problem, Run, Stopping, frozen_parameters
from trackdown.hmm.learning.result import Fit
from trackdown.hmm.model import HMM
from trackdown.hmm.reading.containers import Observations
from trackdown.hmm.reading.observations import rereadable
from trackdown.hmm.reading.rows import By
from trackdown.hmm.regression.model import RegressionHMM


def fit(
    model: HMM | RegressionHMM,
    observations: Observations,
    lengths: ArrayLike | None = None,
    *,
    by: By = None,
    covariates: Names = (),
    mean_covariates: MeanCovariates = (),
    order: int = 0,
    form: Form = "hamilton",
    shared: Names = (),
    stationary: bool = False,
    labels: StateLabels = None,
    frozen: Iterable[str] | str = (),
    prior: float = 0.0,
    pseudocount: float = 0.0,
    method: Method = "auto",
    tolerance: float = 1e-9,
    max_iterations: int = 1000,
    progress: Progress = silent,
) -> Fit:
    """Improve a model to a local maximum of the likelihood, by the Baum-Welch algorithm (EM) or directly.

    If a state shrinks onto one value amid those of another, it is widened, and the fit and its `history` begin again.

    Parameters
    ----------
    model : HMM or RegressionHMM
        Where to begin. Its zeros stay zero, and a sparse table stays sparse. New covariates and lags begin with no
        effect.
    observations
        One sequence, a list of them, or a table.
    lengths : list of int, optional
        Splits `observations` into sequences.
    by : column name, optional
        Splits a table into a sequence for each id in this column.
    covariates : column names
        The log-odds of each switch are linear in these. A row's values drive the move into that row. Numbers are
        standardised, and each name in a column of text is compared with the first in sorted order.
    mean_covariates : column names, or a mapping of them by observed column
        Each state's mean is linear in these, or its logarithm or logit is, if the mean has such a range.
    order : int
        The mean of each column of real numbers also depends on so many observations before it. The likelihood is
        conditional on each sequence's first ones.
    form : {"hamilton", "plain"}
        Whether those enter as deviations from the means of their own states, or as they are.
    shared : parameter names
        What has one value for all states, such as "sd", "step.sd", "ar", or a covariate of the mean.
    stationary : bool
        Whether sequences start in the chain's stationary distribution, and not in a fitted one.
    labels : column name, or a state for each row
        The states that are known. An unknown one is None, NaN or blank.
    frozen : str or iterable of str
        What to keep: "start", "transition", "emission", or the emission's parameters, such as "variances".
        Within `Sensors`, a sensor's name or "name.parameter".
    prior : float
        Each state also sees so many imaginary moves, spread evenly, and observations, spread as all the real ones are.
        A weight of 1 or less keeps estimates finite and off their boundaries.
    pseudocount : float
        For EM: added to the count of each nonzero probability, of the start, the transitions and the symbols.
    method : {"auto", "em", "direct"}
        By default, direct for covariates, an order, a stationary start or a prior. Otherwise EM, which hands over
        to the direct method after 30 iterations if a family is a `Law`.
    tolerance : float
        Stop when two iterations in a row change the log-likelihood by less than this for each observation.
    max_iterations : int
        Stop here in any case, with a `ConvergenceWarning`.
    progress : callable
        It is called with a message, the iterations done and `max_iterations`.

    Returns
    -------
    Fit

    References
    ----------
    L. E. Baum, T. Petrie, G. Soules and N. Weiss, "A maximization technique occurring in the statistical analysis of
    probabilistic functions of Markov chains", Annals of Mathematical Statistics 41(1), 1970.

    Examples
    --------
    >>> from trackdown.hmm import Poisson
    >>> guess = HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], Poisson([2, 10]))
    >>> fit(guess, [0, 1, 2, 1, 21, 19, 20]).model.emission.rates.round(2)
    array([ 1., 20.])
    """
    stopping = Stopping(tolerance, max_iterations, progress)
    design = Design.of(covariates, mean_covariates, order, form, shared, stationary)
    problem = _posed(model, (observations, lengths, by), design, frozen, labels, prior).without_missing()
    climber: Any = chosen(problem, method, pseudocount)
    result = climber.run(climber.ready(problem.first), stopping)
    if isinstance(climber, Direct):
        if not climber.has_spike(result):
            return finished(result, problem)
        climber = Floored(problem)
        result = climber.run(climber.ready(problem.first), stopping)
    return finished(climber.without_spikes(result, stopping), problem)


def em_step(
    model: HMM,
    observations: Observations,
    lengths: ArrayLike | None = None,
    *,
    frozen: Iterable[str] | str = (),
    pseudocount: float = 0.0,
) -> tuple[HMM, float]:
    """One iteration of Baum-Welch. The arguments are those of `fit`.

    Returns
    -------
    model : HMM
        The new one. Without a `pseudocount` it is at least as likely as the old one.
    log_likelihood : float
        That of the old one.
    """
    if not isinstance(model, HMM):
        raise InputError("EM cannot fit covariates or autoregression; use `fit`")
    observations = rereadable(observations)
    model = _named_after(model, observations)
    prepared, bounds = model._read(observations, lengths)
    problem = Problem(model, prepared, bounds, len(prepared), frozen=frozen_parameters(model, frozen))
    baum_welch = BaumWelch(problem, checked_weight(pseudocount, "pseudocount"))
    model = baum_welch.ready(model)
    expectations = baum_welch.e_step(model)
    return baum_welch.m_step(model, expectations), expectations.log_likelihood


def _posed(
    model: Model,
    given: tuple[Observations, ArrayLike | None, By],
    design: Design,
    frozen: Iterable[str] | str,
    labels: StateLabels,
    prior: float,
) -> Problem:
    named = model.columns if isinstance(model, RegressionHMM) else model.emission._column_labels()
    data = Data((rereadable(given[0]), *given[1:]), design, labels, named, as_table=isinstance(model, RegressionHMM))
    if isinstance(model, HMM):
        model = _named_after(model, data.unread)
    model = design.applied(model, data.table, data.columns)
    return data.problem(model, frozen, stationary=design.stationary, prior=prior)


def _named_after(model: HMM, observations: Observations) -> HMM:
    emission = model.emission
    return model._with_emission(emission._named_after(observations)) if isinstance(emission, Family) else model


def finished(result: Run[Model], problem: Problem) -> Fit:
    """The fit, after a warning to the caller of our caller if it has not converged."""
    history = result.history
    if not result.converged:
        gain = history[-1] - history[max(len(history) - 2, 0)]
        iterations = counted(len(history) - 1, "iteration")
        message = f"the fit has not converged in {iterations}; the last one gained {gain:.3g}"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    counts = sum(problem.free.values()), problem.n_observations
    return Fit(result.model, history, result.converged, *counts, result.method, problem.prior, problem, result.at_floor)
