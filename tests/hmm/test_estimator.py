"""The estimator inside scikit-learn's own tools."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from trackdown import HMM
from trackdown.hmm import Gaussian, HMMEstimator

DRAWN = HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], Gaussian([[0, 0], [9, 9]], 1)).sample([60] * 4, rng=0)
FRAME = pd.DataFrame(DRAWN.observations, pd.Index(np.repeat(list("abcd"), 60), name="id"), ["x", "y"])


@pytest.mark.parametrize(("output", "by"), [("default", None), ("pandas", "id")])
def test_a_pipeline_finds_the_states(output, by):
    pipeline = make_pipeline(StandardScaler(), HMMEstimator(by=by, restarts=2)).set_output(transform=output)
    assert (pipeline.fit_predict(FRAME) == DRAWN.path).all()
    assert (pickle.loads(pickle.dumps(pipeline)).predict_proba(FRAME).argmax(axis=1) == DRAWN.path).all()


def test_scores_are_the_log_likelihood_of_a_row():
    x, splitter = DRAWN.observations[:, :1], TimeSeriesSplit(3)
    expected = [stats.norm.logpdf(x[test], x[train].mean(), x[train].std()).mean() for train, test in splitter.split(x)]
    assert cross_val_score(HMMEstimator(1), x, cv=splitter) == pytest.approx(expected)


def test_a_grid_search_holds_out_whole_sequences():
    table = FRAME.reset_index().assign(spare="text")
    estimator = HMMEstimator(emission={"x": Gaussian}, by="id", stationary=True, restarts=2)
    search = GridSearchCV(estimator, {"n_states": [1, 2]}, cv=GroupKFold(2), error_score="raise")
    assert search.fit(table, groups=table["id"]).best_params_ == {"n_states": 2}


def test_a_clone_has_the_parameters_and_no_fit():
    fitted = HMMEstimator(1, emission={"x": Gaussian.using(covariance="spherical")}, shared=["sd"]).fit(FRAME)
    assert repr(clone(fitted)) == repr(fitted)
    with pytest.raises(NotFittedError):
        clone(fitted).predict(FRAME)


def test_scikit_learn_is_imported_only_for_the_estimator():
    program = "import sys; from trackdown.hmm import *; assert 'sklearn' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_score_of_a_list_of_sequences_is_that_of_a_row():
    x = DRAWN.observations[:, 0]
    expected = stats.norm.logpdf(x, x.mean(), x.std()).mean()
    assert HMMEstimator(1).fit(x).score([x[:100], x[100:]]) == pytest.approx(expected)
