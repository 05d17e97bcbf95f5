"""`learn` has no model to say what one step looks like."""

import numpy as np
import pytest
from scipy import stats

from trackdown import InputError
from trackdown.hmm import Categorical, FullGaussian, Gaussian, Poisson, learn

COUNTS = np.random.default_rng(0).poisson([2, 9, 5, 20], (50, 4))


@pytest.mark.parametrize("family", [Gaussian, Poisson])
@pytest.mark.parametrize("width", [2, 3, 4])
def test_many_short_lists_need_their_lengths(family, width):
    y = COUNTS[:, :width]
    for lists in y.tolist(), list(y), iter(y.tolist()):
        with pytest.raises(InputError, match=f"50 sequences of {width} steps, or 50 steps in {width} dimensions"):
            learn(lists, n_states=1, emission=family)
    with pytest.raises(InputError, match="50 sequences"):
        learn([{"u": each} for each in y.tolist()], n_states=1, emission={"u": family})

    def likeliest(values):
        if family is Poisson:
            return stats.poisson(values.mean(axis=0)).logpmf(values).sum()
        return stats.norm(values.mean(axis=0), values.std(axis=0)).logpdf(values).sum()

    as_sequences = learn(y.ravel().tolist(), [width] * 50, n_states=1, emission=family)
    assert as_sequences.log_likelihood == pytest.approx(likeliest(y.ravel()))
    for vectors in (y.tolist(), [50]), (y,):
        assert learn(*vectors, n_states=1, emission=family).log_likelihood == pytest.approx(likeliest(y))


def test_the_family_or_another_column_can_tell():
    lists = COUNTS[:, :2].tolist()
    assert learn(lists, n_states=1, emission=Categorical).n_observations == 100
    assert learn(lists, n_states=1, emission=FullGaussian).n_observations == 50
    table = {"place": lists, "knocks": COUNTS[:, 3]}
    result = learn(table, n_states=1, emission={"place": Gaussian, "knocks": Poisson})
    assert result.model.emission.parts["place"].means[0] == pytest.approx(np.mean(lists, axis=0))
