"""Covariates and autoregression, against a sum over all paths."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from trackdown import HMM, InputError
from trackdown.hmm import Gamma, Gaussian, Poisson, RegressionHMM, Sensors, fit, learn, load

pytestmark = pytest.mark.filterwarnings("ignore::trackdown.ConvergenceWarning")

FIRST = HMM([0.4, 0.6], [[0.8, 0.2], [0.3, 0.7]], Sensors(y=Gaussian([-1, 1], [1, 2])), states=["low", "high"])
OPTIONS = {
    "covariates": {"covariates": "x"},
    "stationary": {"covariates": "x", "stationary": True, "mean_covariates": "x"},
    "plain": {"order": 2, "form": "plain", "mean_covariates": "x"},
    "hamilton": {"order": 2, "mean_covariates": "x"},
    "hamilton with covariates": {"order": 2, "covariates": "x", "stationary": True},
}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"y": rng.normal(0, 2, 14), "x": rng.normal(9, 3, 14), "id": list("ab" * 7)}, range(50, 64))


def joint(result, options, y, z):
    """The log-probability of each path and `y`, from the reported parameters alone."""
    values = {each.name: each.estimate for each in result.parameters}

    def of(name, *states):
        return values.get(f"{name}[{', '.join(FIRST.states[state] for state in states)}]", 0.0)

    def matrix(t):
        if "covariates" not in options:
            return np.array([[of("transition", i, j) for j in (0, 1)] for i in (0, 1)])
        logits = [[of("transition.intercept", i, j) + of("transition.x", i, j) * z[t] for j in (0, 1)] for i in (0, 1)]
        return special.softmax(logits, axis=1)

    order, matrices = options.get("order", 0), [matrix(t) for t in range(len(y))]
    start = (
        np.linalg.matrix_power(matrices[0], 2**20)[0] if "stationary" in options else [of("start", s) for s in (0, 1)]
    )
    for path in product((0, 1), repeat=len(y)):
        total = np.log(start[path[0]]) + sum(np.log(matrices[t][path[t - 1], path[t]]) for t in range(1, len(y)))
        levels = np.array([of("y.mean", s) + of("y.means", s) + of("y.mean.x", s) * z[t] for t, s in enumerate(path)])
        past = y if options.get("form") == "plain" else y - levels
        means = [
            levels[t] + sum(of(f"y.ar{k}", path[t]) * past[t - k] for k in range(1, order + 1))
            for t in range(order, len(y))
        ]
        sds = [of("y.sd", s) + of("y.variances", s) ** 0.5 for s in path[order:]]
        yield path, total + stats.norm.logpdf(y[order:], means, sds).sum()


@pytest.mark.parametrize("name", OPTIONS)
def test_answers_match_enumeration(table, name, tmp_path):
    result = fit(FIRST, table, by="id", max_iterations=3, prior=1, **OPTIONS[name])
    result.model.save(tmp_path / "model")
    model = load(tmp_path / "model")
    z = (table["x"] - table["x"].mean()) / table["x"].std()
    smoothed, filtered = (ask(table, by="id").to_frame() for ask in (model.smooth, model.filter))
    decoded, totals = model.viterbi(table, by="id"), []
    for _, own in table.groupby("id"):
        paths, logs = zip(*joint(result, OPTIONS[name], own["y"].to_numpy(), z[own.index].to_numpy()), strict=True)
        totals.append(special.logsumexp(logs))
        high = special.softmax(logs) @ np.array(paths)
        np.testing.assert_allclose(smoothed.loc[own.index, "high"], high)
        assert filtered.loc[own.index[-1], "high"] == pytest.approx(high[-1])
        assert tuple(decoded.path[own.index - 50]) == paths[np.argmax(logs)]
    assert model.log_likelihoods(table, by="id") == pytest.approx(totals)
    assert result.log_likelihood == pytest.approx(sum(totals))
    assert pickle.loads(pickle.dumps(result)).summary() == result.summary()


@pytest.mark.parametrize("name", OPTIONS)
def test_a_sample_is_fitted_by_its_model(table, name):
    truth = fit(FIRST, table, by="id", max_iterations=2, prior=1, **OPTIONS[name]).model
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(9, 3, 3000), "id": np.arange(3000) // 1000})
    frame["y"] = truth.sample(covariates=frame, by="id", rng=1).observations["y"]
    result = fit(truth, frame, by="id")
    assert 2 * (result.log_likelihood - result.history[0]) < stats.chi2(result.n_parameters).ppf(0.999)


def test_one_state_is_least_squares_however_far_from_zero():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=300), np.zeros(300)
    for t in range(1, 300):
        y[t] = 0.6 * y[t - 1] + x[t] + rng.normal()
    y = 1e3 + 1e-3 * y
    result = learn({"y": y, "x": x}, n_states=1, emission=Gaussian, order=1, form="plain", mean_covariates="x")
    terms = np.column_stack([np.ones(299), stats.zscore(x, ddof=1)[1:], y[:-1]])
    solver = np.linalg.pinv(terms)
    errors = np.std(y[1:] - terms @ solver @ y[1:]) * np.linalg.norm(solver, axis=1)
    found = [result[name] for name in ("mean[0]", "mean.x[0]", "ar1[0]")]
    assert [each.estimate for each in found] == pytest.approx(solver @ y[1:], rel=1e-4)
    assert [each.standard_error for each in found] == pytest.approx(errors, rel=1e-3)


def test_a_covariate_of_names_and_a_logarithmic_link():
    frame = pd.DataFrame({"n": [1, 3, 8, 12, 5, 5], "site": list("aabbcc")})
    result = learn(frame, n_states=1, emission=Poisson, mean_covariates="site")
    found = [result[name] for name in ("rate[0]", "rate.site=b[0]", "rate.site=c[0]")]
    assert [each.estimate for each in found] == pytest.approx([2, np.log(5), np.log(2.5)], rel=1e-4)
    assert found[1].standard_error == pytest.approx((1 / 4 + 1 / 20) ** 0.5, rel=1e-3)
    with pytest.raises(InputError, match="has the value 'd'"):
        result.model.smooth(frame.assign(site="d"))


@pytest.mark.parametrize("arranged", [lambda f: f, lambda f: f.groupby("id"), lambda f: [f[:12], f[12:]]])
def test_a_categorical_of_numbers_is_names(arranged):
    frame = pd.DataFrame({"n": np.arange(24) + 1, "month": np.arange(24) % 12 + 1, "id": np.arange(24) // 12})
    given = arranged(frame.astype({"month": "category"}))
    result = learn(given, n_states=1, emission={"n": Poisson}, mean_covariates="month", restarts=1)
    assert result["n.rate.month=12[0]"].estimate == pytest.approx(np.log(18 / 7), abs=1e-3)
    assert result.model.log_likelihood(frame) == pytest.approx(result.log_likelihood)


def test_lists_of_series_and_missing_lags():
    y = np.random.default_rng(0).normal(size=60)
    whole = learn([y[:30], y[31:]], n_states=1, emission=Gaussian, order=2)
    assert whole.model.log_likelihood([y[:30], y[31:]]) == pytest.approx(whole.log_likelihood)
    gapped = learn(np.where(np.arange(60) == 30, np.nan, y), n_states=1, emission=Gaussian, order=2)
    assert (gapped.n_observations, gapped.log_likelihood) == pytest.approx((55, whole.log_likelihood))


def test_transitions_take_covariates_in_their_own_units(table, tmp_path):
    model = fit(FIRST, table, by="id", covariates="x", prior=1).model
    matrices = model.transitions({"x": [table["x"].mean(), table["x"].mean() + table["x"].std()]})
    np.testing.assert_allclose(matrices[0], model.transition)
    np.testing.assert_allclose(matrices[1], special.softmax(model.coefficients.sum(axis=0), axis=1))
    FIRST.save(tmp_path / "plain")
    assert isinstance(load(tmp_path / "plain"), HMM)
    with pytest.raises(InputError, match="holds a trackdown HMM"):
        RegressionHMM.load(tmp_path / "plain")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": "z"}, "no column 'z'"),
        ({"covariates": "gaps"}, "'gaps' is missing in row 3"),
        ({"covariates": "still"}, "never changes"),
        ({"covariates": ["x", "twice"]}, "follows from the others"),
        ({"covariates": "y"}, "is observed"),
        ({"covariates": np.ones((14, 2))}, "by name"),
        ({"covariates": "day"}, "one number a row"),
        ({"mean_covariates": {"x": "twice"}}, "no column with a mean"),
        ({"order": 40}, "form='plain'"),
        ({"order": 7}, "lower it"),
        ({"order": 1, "form": "hamiltonian"}, "form must be"),
        ({"order": 1, "emission": {"x": Gamma}}, "one real number"),
        ({"order": 1, "emission": {"y": Gaussian, "x": Gamma}}, "form='plain'"),
        ({"order": 1, "method": "em"}, "EM cannot fit"),
        ({"stationary": True, "pseudocount": 1}, "pass `prior`"),
        ({"shared": "slope"}, "cannot share 'slope'"),
        ({"prior": -1}, "prior must be"),
    ],
)
def test_refusals(table, options, message):
    frame = table.assign(gaps=table["x"].where(table.index != 53), still=1, twice=2 * table["x"])
    frame["day"] = pd.date_range("2020-01-01", periods=14)
    with pytest.raises(InputError, match=message):
        learn(frame, **{"n_states": 2, "emission": {"y": Gaussian}, "by": "id"} | options)


def test_a_sample_keeps_the_rows_of_its_covariates_and_truth_values_are_levels():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": np.arange(90) % 3, "wet": rng.random(90) < 0.5}, index=np.arange(90) * 2)
    table["y"] = rng.normal(50 * table.wet)
    model = learn(table, n_states=1, emission={"y": Gaussian}, by="id", mean_covariates="wet").model
    drawn = model.sample(covariates=table, by="id", rng=0).to_frame()
    assert ((drawn.y > 25) == table.wet).all()
    assert model.log_likelihood(table.astype({"wet": str}), by="id") == model.log_likelihood(table, by="id")


def test_transitions_far_beyond_the_fitted_covariates(table):
    model = learn(table[["y", "x"]], n_states=3, emission=Gaussian, covariates="x", prior=1, restarts=1).model
    x, (covariate,) = np.array([-1e7, 9, 1e7]), model.covariates
    logits = model.coefficients[0] + np.multiply.outer((x - covariate.centre) / covariate.scale, model.coefficients[1])
    assert model.transitions({"x": x}) == pytest.approx(special.softmax(logits, axis=2))
