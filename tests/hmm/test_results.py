"""Results show themselves with the model's labels."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from trackdown import HMM, InputError
from trackdown.hmm import Gaussian, Poisson, Sensors, fit

STICKY = [[0.9, 0.1], [0.2, 0.8]]
MODEL = HMM([1, 0], STICKY, np.eye(2), states=["rain", ("sun", 1)], symbols=["wet", "dry"])
SEEN = ["wet", "dry", "dry"]


def test_beliefs_and_paths():
    posterior, decoding = MODEL.smooth(SEEN), MODEL.viterbi([SEEN, ["wet"]])
    assert posterior.to_frame().to_dict("list") == {"rain": [1, 0, 0], ("sun", 1): [0, 1, 1]}
    assert repr(posterior) == f"Posterior(3 steps x 2 states, log_likelihood={np.log(0.08):.6f})"
    expected = {(0, 0): "rain", (0, 1): ("sun", 1), (0, 2): ("sun", 1), (1, 0): "rain"}
    assert decoding.to_frame()["state"].to_dict() == expected
    assert repr(decoding).startswith("Decoding(4 steps: rain ('sun', 1)")
    assert "<table" in decoding._repr_html_()
    with pytest.raises(AttributeError):
        decoding.path = None


def test_a_sample_has_a_column_for_each_number():
    model = HMM([1, 0], np.eye(2), Sensors(place=Gaussian(np.eye(2), 1), knocks=Poisson([1, 2])), states="ab")
    sample = model.sample(7, rng=0)
    table = sample.to_frame()
    assert list(table) == ["state", "place[0]", "place[1]", "knocks"]
    assert table["place[1]"].tolist() == sample.observations["place"][:, 1].tolist()
    assert repr(sample) == "Sample(7 steps: a a a a a a ...)"


def test_a_forecast_is_an_array_that_knows_its_columns():
    forecast = MODEL.forecast([1, 0], 2)
    assert forecast.to_frame()["rain"].to_dict() == pytest.approx({1: 0.9, 2: 0.83})
    assert list(MODEL.forecast_observations([1, 0]).to_frame()) == ["wet", "dry"]
    assert {type(forecast[0]), type(forecast * 2), type(forecast.sum(axis=0))} == {np.ndarray}
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(forecast)).to_frame(), forecast.to_frame())
    assert repr(forecast).startswith("Forecast(2 steps x 2 states: 'rain'")
    with pytest.raises(InputError, match="no labels"):
        forecast.T.to_frame()


def test_moments():
    numbers = HMM([1, 0], STICKY, Poisson([2, 12])).forecast_observations([1, 0]).to_frame()
    assert numbers.loc[1].to_dict() == pytest.approx({"mean": 3, "variance": 12})
    vectors = HMM([1, 0], STICKY, Poisson([[2, 1], [12, 1]], columns="uv")).forecast_observations([1, 0]).to_frame()
    assert vectors["variance"].loc[1].to_dict() == pytest.approx({"u": 12, "v": 1})


def test_a_fit_lists_its_parameters():
    model = HMM([1, 0], sparse.csr_array([[0.5, 0.5], [0, 1]]), Sensors(knocks=Poisson([1, 90])), states="ab")
    result = fit(model, {"knocks": [1, 3, 80, 100]})
    expected = {"start[a]": 1, "start[b]": 0, "transition[a, a]": 0.5, "transition[a, b]": 0.5, "transition[b, b]": 1}
    expected |= {"knocks.rates[a]": 2, "knocks.rates[b]": 90}
    assert result.to_frame()["estimate"].to_dict() == pytest.approx(expected)
    assert "converged after" in repr(result)


def test_a_samples_columns_have_the_emissions_names():
    family = Gaussian([[0, 100], [1, 101]], 1e-6, columns=["east", "north"])
    table = HMM([0, 1], np.eye(2), family).sample(1, rng=0).to_frame()
    assert table.round().to_dict("records") == [{"state": 1, "east": 1, "north": 101}]
    table = HMM([0, 1], np.eye(2), Sensors(place=family)).sample(1, rng=0).to_frame()
    assert table.round().to_dict("records") == [{"state": 1, "place[east]": 1, "place[north]": 101}]
