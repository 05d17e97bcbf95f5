"""Labels that say something other than the positions are followed, or refused."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import norm

from trackdown import HMM, InputError
from trackdown.hmm import Chain, Gaussian, LogLikelihoods, Sensors, learn

HEAT = pd.Series([1.0, 2.0, 4.0], [10, 20, 30])
FAMILIES = [Gaussian([[0, 1]], 1, columns=["heat", "hum"]), Sensors(heat=Gaussian([0], 1), hum=Gaussian([1], 1))]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("hum", [HEAT[::-1], HEAT.set_axis([20, 30, 40])])
def test_series_at_different_times_are_not_paired_by_position(family, hum):
    model = HMM([1], [[1]], family)
    with pytest.raises(InputError, match="'heat' and 'hum' have different indexes"):
        model.smooth({"heat": HEAT, "hum": hum})
    with pytest.raises(InputError, match="different indexes"):
        learn({"heat": HEAT, "hum": hum}, n_states=1, emission=Gaussian)
    expected = norm.logpdf(HEAT).sum() + norm.logpdf(hum, 1).sum()
    assert model.log_likelihood(pd.DataFrame({"heat": HEAT, "hum": hum})) == pytest.approx(expected)
    assert model.log_likelihood({"heat": HEAT, "hum": hum.to_numpy()}) == pytest.approx(expected)
    assert model.log_likelihood({"heat": HEAT, "hum": HEAT.copy()}) == pytest.approx(expected)


def test_log_likelihoods_in_named_rows_are_read_by_name():
    model = HMM([0.5, 0.5], np.eye(2), LogLikelihoods(2), states=["rain", "sun"])
    logs = np.log(pd.DataFrame({"sun": [0.1], "rain": [0.3]}))
    for rows in list(logs.itertuples(index=False)), list(logs.to_records(index=False)):
        assert model.filter(rows).beliefs[0] == pytest.approx([0.75, 0.25])
        assert model.online().update(rows[0]) == pytest.approx([0.75, 0.25])
    unnamed = list(pd.DataFrame(logs.to_numpy()).itertuples(index=False))
    assert model.filter(unnamed).beliefs[0] == pytest.approx([0.25, 0.75])


def test_a_list_of_chains_is_a_time_varying_chain():
    first, second = np.array([[0.9, 0.1], [0.3, 0.7]]), np.array([[0.2, 0.8], [0.6, 0.4]])
    swapped = pd.DataFrame(second, ["a", "b"], ["a", "b"]).iloc[::-1, ::-1]
    steps = [Chain(sparse.csr_array(first)), Chain(swapped), first]
    model = HMM([1, 0], steps, np.full((2, 2), 0.5), states=["a", "b"])
    np.testing.assert_allclose(model.filter([0, 0, 0, 0]).beliefs[-1], (first @ second @ first)[0])
