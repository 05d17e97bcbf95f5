"""Improve a given model by `baum_welch`."""

import warnings
from collections.abc import Iterable

from numpy.typing import ArrayLike

from trackdown.core.errors import ConvergenceWarning
from trackdown.core.running.progress import Progress, silent
from trackdown.hmm.learning.baum_welch import BaumWelch, Stopping
from trackdown.hmm.learning.result import Fit
from trackdown.hmm.model import HMM
from trackdown.hmm.reading.containers import Observations


def fit(
    model: HMM,
    observations: Observations,
    lengths: ArrayLike | None = None,
    *,
    frozen: Iterable[str] | str = (),
    pseudocount: float = 0.0,
    tolerance: float = 1e-9,
    max_iterations: int = 1000,
    progress: Progress = silent,
) -> Fit:
    """Improve a model to a local maximum of the likelihood, by the Baum-Welch algorithm.

    If a Gaussian state shrinks onto one value amid those of another, it is widened, and the fit and its `history`
    begin again from there.

    Parameters
    ----------
    model : HMM
        Where to begin. Its zeros stay zero, and a sparse table stays sparse.
    observations
        One sequence, or a list of them.
    lengths : list of int, optional
        Splits `observations` into sequences.
    frozen : str or iterable of str
        What to keep: "start", "transition", "emission", or the emission's parameters, such as "variances".
        Within `Sensors`, a sensor's name or "name.parameter".
    pseudocount : float
        Added to the count of each nonzero probability: of the start, the transitions and the symbols.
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
    baum_welch = BaumWelch(model, observations, lengths, frozen, pseudocount)
    baum_welch.discount_missing()
    stopping = Stopping(tolerance, max_iterations, progress)
    result = baum_welch.run(baum_welch.ready(model), stopping)
    return warned(baum_welch.without_spikes(result, stopping))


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
    baum_welch = BaumWelch(model, observations, lengths, frozen, pseudocount)
    model = baum_welch.ready(model)
    expectations = baum_welch.e_step(model)
    return baum_welch.m_step(model, expectations), expectations.log_likelihood


def warned(result: Fit) -> Fit:
    """`result`, after a warning to the caller of our caller if it has not converged."""
    if not result.converged:
        gain = result.history[-1] - result.history[-2]
        message = f"the fit has not converged in {result.iterations} iterations; the last one gained {gain:.3g}"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return result
