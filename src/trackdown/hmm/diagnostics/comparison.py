"""How many states? Compare fits by AIC, BIC and cross-validated likelihood.

With several sequences, each fold holds whole ones out. A single sequence is cut into blocks: the model is fitted to
what lies on either side of one, and the block is scored given its past. See Celeux and Durand, "Selecting hidden Markov
model state number with cross-validated likelihood", Computational Statistics 23, 2008.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Floats, Ints, Seed
from trackdown.core.display.notebook import Tabular, frame
from trackdown.core.errors import InputError
from trackdown.core.reading import checks
from trackdown.core.running.progress import Progress, silent
from trackdown.core.storage.files import blaming
from trackdown.hmm.learning.restarts import learn
from trackdown.hmm.learning.result import Fit
from trackdown.hmm.learning.starts import Families
from trackdown.hmm.model import HMM
from trackdown.hmm.reading.containers import Observations
from trackdown.hmm.reading.observations import read_without_model, rereadable
from trackdown.hmm.reading.rows import By, read_table
from trackdown.hmm.regression.model import RegressionHMM
from trackdown.hmm.regression.reading import keep_factors

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, eq=False)
class Comparison(Tabular):
    """Fits with different numbers of states, from `compare_states`.

    Attributes
    ----------
    fits : mapping of int to Fit
        For each number of states, the fit to all observations.
    held_out : mapping of int to float
        The log-likelihood of each fold under a fit to the others, summed. It is -inf if a fold has what no other
        has, such as a symbol, and NaN without folds.
    """

    fits: Mapping[int, Fit]
    held_out: Mapping[int, float]

    def best(self, criterion: str = "bic") -> Fit:
        """The fit that a criterion prefers. Ties go to fewer states.

        Parameters
        ----------
        criterion : {"bic", "aic", "held_out"}

        Returns
        -------
        Fit
        """
        if criterion in ("aic", "bic"):
            return min(self.fits.values(), key=lambda fit: getattr(fit, criterion))
        if criterion != "held_out":
            raise InputError(f"criterion must be 'aic', 'bic' or 'held_out', not {criterion!r}")
        if not np.isfinite(list(self.held_out.values())).any():
            raise InputError("no held-out likelihood is finite; use `criterion='aic'` or `criterion='bic'`")
        return self.fits[max(self.held_out, key=self.held_out.__getitem__)]

    def to_frame(self) -> "DataFrame":
        """A row for each number of states. Lower is better for `aic` and `bic`, and higher for `held_out`."""
        names = "n_parameters", "log_likelihood", "aic", "bic", "converged"
        columns = {name: [getattr(fit, name) for fit in self.fits.values()] for name in names}
        return frame(columns | {"held_out": list(self.held_out.values())}, self.fits, "states")

    def __repr__(self) -> str:
        aic, bic = self.best("aic").model.n_states, self.best("bic").model.n_states
        return f"Comparison({', '.join(map(str, self.fits))} states: AIC prefers {aic}, and BIC {bic})"


class _Fold(NamedTuple):
    """Spans of steps. The score is the log-likelihood of `scored`, less that of its beginning `given`."""

    training: list[range]
    scored: list[range]
    given: list[range]


def compare_states(
    observations: Observations,
    lengths: ArrayLike | None = None,
    *,
    n_states: Iterable[int],
    emission: Families,
    by: By = None,
    folds: int = 5,
    rng: Seed = 0,
    progress: Progress = silent,
    **options: object,
) -> Comparison:
    """Learn a model with each number of states, and score them. It costs ``folds + 1`` fits for each.

    Parameters
    ----------
    observations, lengths, emission, by, rng
        As for `learn`.
    n_states : iterable of int
    folds : int
        How many parts are held out in turn: groups of whole sequences, or blocks of a single one. There are no more
        than sequences, if those are several. 0 compares by AIC and BIC alone.
    progress : callable
        It is called with a message, the fits done and their number.
    **options
        The other options of `learn`, but for `labels`, which would tell the held-out states.

    Returns
    -------
    Comparison
    """
    if not isinstance(n_states, Iterable) or not (counts := {checks.whole_number(n, "n_states") for n in n_states}):
        raise InputError("n_states must list the numbers of states to compare, such as [1, 2, 3]")
    if checks.whole_number(folds, "folds", least=0) == 1:
        raise InputError("folds must be at least 2, or 0 to hold nothing out")
    if folds and options.get("labels") is not None:
        raise InputError("labels cannot be held out; pass `folds=0` to compare by AIC and BIC alone")
    settings: dict[str, Any] = {"emission": emission, "rng": rng, **options}
    observations = rereadable(observations)
    fits: dict[int, Fit] = {}
    for n in sorted(counts):
        progress("Fitting each number of states", len(fits), len(counts))
        fits[n] = learn(observations, lengths, n_states=n, by=by, **settings)
    if not folds:
        return Comparison(fits, dict.fromkeys(fits, np.nan))

    joined = observations
    if by is None and not hasattr(observations, "ngroups"):
        joined, lengths = read_without_model(emission, observations, lengths)
    steps, _, rows = table = read_table(joined, lengths, by)
    if isinstance(first := fits[min(fits)].model, RegressionHMM):
        keep_factors(table, observations, [each.name for each in first.all_covariates])
    parts = _whole_sequences(rows.bounds, folds) if len(rows.lengths) > 1 else _blocks(rows.bounds[1], folds, settings)
    held_out = dict.fromkeys(fits, 0.0)
    for done, fold in enumerate(parts):
        progress("Holding out", done, len(parts))
        with blaming(f"with part {done + 1} of {len(parts)} held out"):
            for n in fits:
                model = learn(*_taken(steps, fold.training), n_states=n, **settings).model
                if not fold.given and not settings.get("stationary"):
                    model = _open_to_any_start(model, len(fold.training))
                held_out[n] += _score(model.log_likelihood, steps, fold)
    return Comparison(fits, held_out)


def _open_to_any_start(model: HMM | RegressionHMM, sequences: int) -> HMM | RegressionHMM:
    """The likeliest start gives no chance to a state in which none of a few sequences began. This adds one for each."""
    start = (sequences * model.start + 1) / (sequences + model.n_states)
    if isinstance(model, HMM):
        return HMM(start, model.chain, model.emission, states=model.states)
    return model._with(start, model.coefficients, model.emission)


def _whole_sequences(bounds: Ints, count: int) -> list[_Fold]:
    """Sequences are dealt out in turn."""
    spans = [range(*ends) for ends in pairwise(bounds.tolist())]
    return [
        _Fold([span for k, span in enumerate(spans) if k % count != fold], spans[fold::count], [])
        for fold in range(min(count, len(spans)))
    ]


def _blocks(steps: int, count: int, settings: Mapping[str, Any]) -> list[_Fold]:
    # The first step that has a likelihood is never held out: a start that was fitted elsewhere says nothing of it.
    kept = settings.get("order", 0) + 1
    if steps < kept * (count + 1):
        raise InputError(f"{steps} steps are too few for {count} folds; give fewer, or 0")
    edges = np.linspace(kept, steps, count + 1).astype(int).tolist()
    return [
        _Fold([span for span in (range(begin), range(end, steps)) if span], [range(end)], [range(begin)])
        for begin, end in pairwise(edges)
    ]


def _score(log_likelihood: Callable[..., float], steps: Any, fold: _Fold) -> float:
    try:
        whole = log_likelihood(*_taken(steps, fold.scored))
    except InputError:
        return -np.inf  # All steps could be fitted together, so this is a value that the training steps lack.
    return whole - log_likelihood(*_taken(steps, fold.given)) if fold.given else whole


def _taken(steps: Any, spans: list[range]) -> tuple[Any, list[int]]:
    """Some spans end to end, and their lengths."""
    places = np.concatenate([np.arange(span.start, span.stop) for span in spans])

    def take(column: Any) -> Floats | list[object]:
        return column[places] if isinstance(column, np.ndarray) else [column[place] for place in places.tolist()]

    taken = {name: take(column) for name, column in steps.items()} if isinstance(steps, dict) else take(steps)
    return taken, list(map(len, spans))
