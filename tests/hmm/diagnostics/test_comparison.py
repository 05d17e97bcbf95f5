"""Comparing numbers of states. With one state, the held-out likelihood has a closed form."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from trackdown import HMM, InputError
from trackdown.hmm import Categorical, Gaussian, Poisson, compare_states, learn

COUNTS = np.random.default_rng(0).poisson(4, 31)


def by_hand(folds):
    return sum(stats.poisson.logpmf(COUNTS[fold], np.delete(COUNTS, fold).mean()).sum() for fold in folds)


def test_a_single_sequence_is_held_out_in_blocks_after_its_first_step():
    comparison = compare_states(COUNTS, n_states=[1], emission=Poisson, folds=3)
    assert comparison.held_out[1] == pytest.approx(by_hand(np.arange(1, 31).reshape(3, 10)))


def test_several_sequences_are_held_out_whole():
    ids = np.arange(31) % 3
    expected = by_hand([np.flatnonzero(ids == k) for k in range(3)])
    table = pd.DataFrame({"id": ids, "n": COUNTS, "spare": "text"})
    assert compare_states(table, n_states=[1], emission={"n": Poisson}, by="id").held_out[1] == pytest.approx(expected)
    listed = [COUNTS[ids == k].tolist() for k in range(3)]
    assert compare_states(listed, n_states=[1], emission=Poisson).held_out[1] == pytest.approx(expected)
    in_two = compare_states(listed, n_states=[1], emission=Poisson, folds=2)
    assert in_two.held_out[1] == pytest.approx(by_hand([np.flatnonzero(ids != 1), np.flatnonzero(ids == 1)]))


def test_an_autoregression_is_scored_given_its_past():
    y = np.random.default_rng(1).normal(size=42).cumsum()
    expected = 0
    for held, kept in (np.r_[2:22], np.r_[1, 23:42]), (np.r_[22:42], np.r_[1:22]):
        line = np.polyfit(y[kept - 1], y[kept], 1)
        errors = y - np.polyval(line, np.roll(y, 1))
        expected += stats.norm.logpdf(errors[held], scale=errors[kept].std()).sum()
    comparison = compare_states(y, n_states=[1], emission=Gaussian, order=1, form="plain", folds=2)
    assert comparison.held_out[1] == pytest.approx(expected, abs=0.01)


def test_the_true_number_of_states_is_found():
    y = HMM([1, 0], [[0.9, 0.1], [0.2, 0.8]], Poisson([2, 12])).sample(300, rng=0).observations
    comparison = compare_states(y, n_states=[2, 1], emission=Poisson, restarts=2)
    assert {comparison.best(criterion).model.n_states for criterion in ("aic", "bic", "held_out")} == {2}
    assert comparison.to_frame().loc[2, "aic"] == learn(y, n_states=2, emission=Poisson, restarts=2).aic
    assert repr(comparison) == "Comparison(1, 2 states: AIC prefers 2, and BIC 2)"


def test_a_symbol_of_one_fold_alone_is_impossible():
    comparison = compare_states("abababababac", n_states=[1], emission=Categorical, folds=2)
    assert comparison.held_out[1] == -np.inf
    with pytest.raises(InputError, match="no held-out likelihood is finite"):
        comparison.best("held_out")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_states": 2}, "must list"),
        ({"folds": 1}, "at least 2"),
        ({"folds": 40}, "too few"),
        ({"labels": [0] * 31}, "cannot be held out"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        compare_states(COUNTS, **{"n_states": [1], "emission": Poisson} | options)


@pytest.mark.parametrize("options", [{}, {"order": 1, "form": "plain"}])
def test_a_sequence_that_begins_in_another_state_is_not_ruled_out(options):
    paths = np.array([np.arange(first, first + 60) // 15 % 2 for first in (0, 0, 0, 15)])
    y = np.random.default_rng(0).normal(30 * paths).ravel()
    held_out = compare_states(y, [60] * 4, n_states=[1, 2], emission=Gaussian, restarts=3, **options).held_out
    assert held_out[2] > held_out[1]
    assert options or held_out[2] == pytest.approx(-240 * 1.42 - 60, abs=25)  # The noise's entropy, and the switches'.


@pytest.mark.parametrize("split", [lambda table: table, lambda table: [table[:20], table[20:]]])
def test_a_categorical_of_numbers_stays_a_factor_when_held_out(split):
    groups = np.arange(40) % 3
    y = np.random.default_rng(0).normal(5 * (groups == 1))
    options = {"n_states": [1], "emission": Gaussian, "mean_covariates": "g", "folds": 2, "restarts": 1}
    tables = (pd.DataFrame({"y": y, "g": column}) for column in (pd.Categorical(groups), groups.astype(str)))
    of_numbers, of_text = (compare_states(split(table), **options).held_out[1] for table in tables)
    assert of_numbers == pytest.approx(of_text)
