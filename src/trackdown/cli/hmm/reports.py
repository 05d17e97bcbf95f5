"""What the commands print."""

from dataclasses import asdict

import numpy as np

from trackdown.cli.hmm.models import Model
from trackdown.cli.terminal import out, print_table
from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.hmm import HMM, Comparison, Decoding, Fit, Posterior, pairwise_posteriors

_CRITERIA = {"bic": "BIC", "aic": "AIC", "held-out": "The held-out likelihood"}
_SCORES = """\
Log-likelihood: how well the model explains the rows. Higher is better.
AIC and BIC: that, with a penalty for each parameter. Lower is better.
Held out: the log-likelihood of rows that a fit did not see. Higher is better."""


def figures(fit: Fit, comparison: Comparison | None) -> dict[str, object]:
    """A fit for JSON, with those that it was chosen from."""
    found = _scores(fit) | {"states": list(fit.model.states), "parameters": list(map(asdict, fit.parameters))}
    if comparison:
        fits = comparison.fits.items()
        found["comparison"] = [_scores(each) | {"held_out": comparison.held_out[n]} for n, each in fits]
    return found


def _scores(fit: Fit) -> dict[str, object]:
    names = "log_likelihood", "aic", "bic", "converged", "n_parameters", "n_observations"
    return {"n_states": fit.model.n_states} | {name: getattr(fit, name) for name in names}


def print_comparison(comparison: Comparison, criterion: str, chosen: Fit) -> None:
    """The scores of each number of states, and which one was chosen."""
    rows = [_compared(n, each, comparison.held_out[n]) for n, each in comparison.fits.items()]
    print_table(["States", "Parameters", "Log-likelihood", "AIC", "BIC", "Held out"], rows)
    out.print(f"{_SCORES}\n{_CRITERIA[criterion]} prefers {counted(chosen.model.n_states, 'state')}.\n", soft_wrap=True)


def print_fit(fit: Fit, table: dict[str, Array], lengths: Ints) -> None:
    """The fit's own summary, and what its states are like in the `table` that it was fitted to."""
    model = fit.model
    out.print(fit.summary(), soft_wrap=True)
    if model.n_states > 1:
        shares = [f"{share:.1%}" for share in model.smooth(table, lengths).beliefs.mean(axis=0)]
        stays = map(_stay, _leaving(model, table, lengths))
        rows = list(map(list, zip(map(str, model.states), shares, stays, strict=True)))
        out.print()
        print_table(["State", "Share of rows", "Mean stay, in rows"], rows)
        out.print("A stay lasts from entering a state until leaving it.")


def _leaving(model: Model, table: dict[str, Array], lengths: Ints) -> Floats:
    """The probability of leaving each state in one row, or NaN if the data do not say."""
    if lengths.max() == 1:
        return np.full(model.n_states, np.nan)
    if isinstance(model, HMM) or not model.covariates:
        return np.asarray(1 - np.asarray(model.transition).diagonal())
    # The transitions at the covariates' means can be far from those of the rows that a state has.
    try:
        moves = pairwise_posteriors(model, table, lengths).probabilities.sum(axis=0)
    except InputError:  # They are too many to hold.
        return np.full(model.n_states, np.nan)
    with np.errstate(invalid="ignore"):
        return np.asarray(1 - moves.diagonal() / moves.sum(axis=1))


def _stay(leaving: float) -> str:
    return "-" if np.isnan(leaving) else f"{1 / leaving:,.1f}" if leaving > 1e-9 else "for ever"


def _compared(n_states: int, fit: Fit, held_out: float) -> list[str]:
    scores = ["-" if np.isnan(each) else f"{each:.2f}" for each in (fit.log_likelihood, fit.aic, fit.bic, held_out)]
    return [f"{n_states}{'' if fit.converged else ' (not converged)'}", str(fit.n_parameters), *scores]


def decoded_figures(decoding: Decoding, posterior: Posterior) -> dict[str, object]:
    """A decoding for JSON."""
    states = [{"state": state, "rows": rows, "probability": sure} for state, rows, sure in _visits(decoding, posterior)]
    return {"rows": len(decoding.path), "log_likelihood": posterior.log_likelihood, "states": states}


def print_decoded(decoding: Decoding, posterior: Posterior) -> None:
    """How many rows each state has, and how sure those are."""
    out.print(f"Decoded {counted(len(decoding.path), 'row')}, with a log-likelihood of {posterior.log_likelihood:.4f}")
    visits = _visits(decoding, posterior)
    rows = [[str(state), f"{count:,}", f"{sure:.1%}" if count else "-"] for state, count, sure in visits]
    print_table(["State", "Rows", "Mean probability in them"], rows)
    out.print("These are the rows that the likeliest path gives to each state, and how sure that is.", soft_wrap=True)


def _visits(decoding: Decoding, posterior: Posterior) -> list[tuple[object, int, float]]:
    visits: list[tuple[object, int, float]] = []
    for k, state in enumerate(decoding.states):
        own = posterior.beliefs[decoding.path == k, k]
        visits.append((state, len(own), float(own.mean()) if len(own) else np.nan))
    return visits
