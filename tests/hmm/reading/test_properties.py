"""The same input in any container, under any order of labels and in any chunks, gives the same answer."""

import numpy as np
import pandas as pd
import pytest
from containers import as_tables, as_vectors, generators, names, objects
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles.paths import marginals, path_logs, random_rows
from scipy import stats
from scipy.special import logsumexp

from trackdown import HMM, InputError
from trackdown.hmm import (
    Categorical,
    Chain,
    FullGaussian,
    Gaussian,
    LogLikelihoods,
    Poisson,
    Sensors,
    em_step,
    fit,
    learn,
    smooth_in_pieces,
    viterbi_in_pieces,
)
from trackdown.particles import JointFilter, ParticleFilter

few = settings(max_examples=8)
STICKY = [[0.9, 0.1], [0.2, 0.8]]
FAMILIES = {
    "indices": Categorical([[0.8, 0.1, 0.1], [0.1, 0.2, 0.7]]),
    "names": Categorical([[0.8, 0.1, 0.1], [0.1, 0.2, 0.7]], symbols=["a", "bb", "c"]),
    "codes": Categorical([[0.8, 0.1, 0.1], [0.1, 0.2, 0.7]], symbols=[200, 404, 500]),
    "gaussian": Gaussian([0, 3], [1, 2]),
    "poisson": Poisson([2, 9]),
    "vectors": Gaussian([[0, 1], [3, -2]], [[1, 2], [2, 1]], columns=["u", "v"]),
    "full": FullGaussian([[0, 1], [3, -2]], [[[1, 0.6], [0.6, 2]], [[2, -1], [-1, 1.5]]], columns=["u", "v"]),
    "sensors": Sensors(u=Gaussian([0, 3], [1, 1]), v=Poisson([1, 4])),
}
UNIT_GAUSSIANS = [Gaussian([0, 5], 1), FullGaussian([[0], [5]], [[1]])]


def as_sequence(y):
    """One sequence, by the name of each container."""
    if y.ndim == 1 and not y.dtype.names:
        return {
            "array": y,
            "list": y.tolist(),
            "objects": y.astype(object),
            "column": y[:, None],
            "rows": y[:, None].tolist(),
            "series": pd.Series(y, pd.date_range("2020", periods=len(y))),
            "nullable": pd.Series(y).convert_dtypes(),
            "categories": pd.Series(y, dtype="category"),
            "frame": pd.DataFrame({"y": y}),
            "mapping": {"y": y.tolist()},
            "records": [{"y": each} for each in y],
        }
    frame = pd.DataFrame(y, columns=["u", "v"])[["v", "u"]]
    return {
        "array": y,
        "lists": [list(row) for row in y.tolist()],
        "frame": frame,
        "object frame": frame.astype(object),
        "mapping": frame.to_dict("list"),
        "structured": frame.to_records(index=False),
        "records": frame.to_dict("records"),
        "series": [row for _, row in frame.iterrows()],
        "named tuples": list(frame.itertuples(index=False)),
    }


@few
@given(generators, names(3))
def test_models_are_read_by_label(rng, states):
    start, transition, table = random_rows(rng, 3), random_rows(rng, 3, 3), rng.dirichlet([1, 1], 3)
    expected = marginals(start, [transition] * 3, np.log(table.T[[0, 1, 1]]))
    for name, matrix in as_tables(transition, states, states, rng).items():
        emission = as_tables(table, states, ["x", "y"], rng)[name]
        for moves, sensor in (matrix, emission), ([matrix, matrix], Categorical(emission, symbols=["x", "y"])):
            symbols = None if isinstance(sensor, Categorical) else ["x", "y"]
            model = HMM(start, moves, sensor, states=states, symbols=symbols)
            np.testing.assert_allclose(model.smooth(list("xyy")).beliefs, expected, atol=1e-12, err_msg=name)
    # Without `states` and `symbols`, the tables' own labels serve.
    model = HMM(
        as_vectors(start, states, rng)["series"],
        as_tables(transition, states, states, rng)["frame"],
        Categorical(as_tables(table, states, ["x", "y"], rng)["frame"]),
    )
    np.testing.assert_allclose(np.transpose([model.smooth(list("xyy"))[each] for each in states]), expected, atol=1e-12)


@few
@given(generators, names(3))
def test_parameters_are_read_by_label(rng, states):
    start, transition, y = random_rows(rng, 3), random_rows(rng, 3, 3), rng.integers(4, size=(3, 2))
    means, variances = rng.uniform(1, 3, (2, 3, 2))
    normal = stats.norm(means, np.sqrt(variances)).logpdf(y[:, None])
    counts = stats.poisson(means).logpmf(y[:, None])

    def check(emission, seen, logs):
        expected = logsumexp(path_logs(start, [transition] * 3, logs)[1])
        assert HMM(start, transition, emission, states=states).log_likelihood(seen) == pytest.approx(expected)

    for name in "list", "objects", "mapping", "series", "nullable":
        mean, variance = (as_vectors(each[:, 0], states, rng)[name] for each in (means, variances))
        check(Gaussian(mean, variance), y[:, 0], normal[..., 0])
        check(Sensors(a=Gaussian(mean, variance), b=Poisson(variance)), {"a": y[:, 0]}, normal[..., 0])
        check(Poisson(mean), y[:, 0], counts[..., 0])
    frame = pd.DataFrame(y, columns=["u", "v"])
    for name in "frame", "mappings":
        mean, variance = (as_tables(each, states, ["u", "v"], rng)[name] for each in (means, variances))
        squares = [pd.DataFrame(np.diag(each), ["u", "v"], ["u", "v"]).iloc[::-1] for each in variances]
        check(Gaussian(mean, variance), frame, normal.sum(axis=2))
        check(FullGaussian(mean, dict(zip(states, squares, strict=True))), frame, normal.sum(axis=2))
        check(Poisson(mean), frame, counts.sum(axis=2))
    logs = pd.DataFrame(counts[..., 0], columns=pd.Index(objects(states), tupleize_cols=False)).iloc[:, ::-1]
    for seen in logs, logs.to_dict("list"), logs.to_dict("records"), [row for _, row in logs.iterrows()]:
        check(LogLikelihoods(3), seen, counts[..., 0])


@few
@given(generators, names(3))
def test_beliefs_and_likelihoods_are_read_by_label(rng, states):
    start, belief, likelihoods = rng.dirichlet([5] * 3, 3)
    transition, other = random_rows(rng, 2, 3, 3)
    model = HMM(start, transition, np.eye(3), states=states)
    for name, vector in as_vectors(belief, states, rng).items():
        np.testing.assert_allclose(model.forecast(vector)[0], belief @ transition, err_msg=name)
        np.testing.assert_allclose(model.forecast_observations(vector)[0], belief @ transition, err_msg=name)
        np.testing.assert_allclose(model.online(vector).belief, belief, err_msg=name)
    expected = (start * likelihoods / (start @ likelihoods)) @ other
    frame, series = as_tables(other, states, states, rng)["frame"], as_vectors(likelihoods, states, rng)["series"]
    for moves in frame, Chain(frame), HMM(start, frame, np.eye(3)).chain:
        for tracker in model.online(), ParticleFilter(model, 20_000, rng=0), JointFilter(model, 1, 20_000, rng=0):
            tracker.weigh([series] if isinstance(tracker, JointFilter) else series)
            tracker.predict(moves)
            np.testing.assert_allclose(tracker.belief.ravel(), expected, atol=0.02)


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=3)
@given(generators, st.lists(st.integers(1, 4), min_size=2, max_size=3).filter(lambda lengths: max(lengths) > 1))
def test_sequences_and_batches_in_every_container(family, rng, lengths):
    model = HMM([0.5, 0.5], STICKY, FAMILIES[family])
    y = model.sample(lengths, rng=rng).observations
    whole, apart = model.smooth(y).beliefs, model.smooth(y, lengths).beliefs
    parts = [as_sequence(part) for part in np.split(y, np.cumsum(lengths)[:-1])]
    for name, sequence in as_sequence(y).items():
        np.testing.assert_allclose(model.smooth(sequence).beliefs, whole, err_msg=name)
        np.testing.assert_allclose(model.smooth(sequence, lengths).beliefs, apart, err_msg=name)
        batch = [part[name] for part in parts]
        for container in batch, tuple(batch), objects(batch), iter(batch):
            np.testing.assert_allclose(model.smooth(container).beliefs, apart, err_msg=name)
    batch = [part["frame"] for part in parts]
    assert model.log_likelihood(batch) == model.log_likelihood(y, lengths)
    assert model.viterbi(batch).log_probability == model.viterbi(y, lengths).log_probability
    np.testing.assert_array_equal(model.sample_paths(batch, rng=0), model.sample_paths(y, lengths, rng=0))
    np.testing.assert_array_equal(em_step(model, batch)[0].transition, em_step(model, y, lengths)[0].transition)
    with pytest.raises(InputError, match="one at a time"):
        viterbi_in_pieces(model, batch)


@pytest.mark.parametrize("family", FAMILIES)
def test_learning_reads_every_container(family):
    emission = FAMILIES[family]
    y = HMM([0.5, 0.5], STICKY, emission).sample([60, 60], rng=1).observations
    kind = {"u": Gaussian, "v": Poisson} if family == "sensors" else type(emission)

    def learned(*observations):
        result = learn(*observations, n_states=1, emission=kind, restarts=1)
        return result.n_observations, result.n_parameters, round(result.log_likelihood, 6)

    for name, sequence in as_sequence(y).items():
        if (family, name) != ("sensors", "lists"):
            needs_lengths = (family, name) == ("vectors", "lists")
            assert learned(sequence, [120] if needs_lengths else None) == learned(y), name
            assert learned([as_sequence(part)[name] for part in (y[:60], y[60:])]) == learned(y), name
            assert learned([as_sequence(part)[name] for part in (y[:50], y[50:])]) == learned(y), name


@pytest.mark.parametrize("family", [Gaussian, FullGaussian, Poisson])
def test_columns_are_known_by_their_names_at_fitting(family, tmp_path):
    y = HMM([0.5, 0.5], STICKY, Poisson([[5, 90], [30, 40]])).sample(80, rng=0).observations
    frame = pd.DataFrame(y, columns=["u", "v"])
    unnamed = learn(y, n_states=2, emission=family, restarts=2).model
    for model in learn(frame, n_states=2, emission=family, restarts=2).model, fit(unnamed, frame).model:
        model.save(tmp_path / "model")
        loaded = HMM.load(tmp_path / "model")
        assert loaded.log_likelihood(frame[["v", "u"]]) == loaded.log_likelihood(y)
        np.testing.assert_allclose(loaded.online().update(frame.loc[0, ["v", "u"]]), loaded.filter(y).beliefs[0])
        with pytest.raises(InputError, match="unknown column 'w'"):
            loaded.filter(frame.rename(columns={"v": "w"}))
    assert unnamed.log_likelihood([frame, frame[["v", "u"]]]) == pytest.approx(2 * unnamed.log_likelihood(y))


@given(generators, st.sampled_from([1e-9, 1.0, 1e9]), st.sampled_from([0.0, -1e6]))
def test_units_and_unreachable_states_change_nothing(rng, scale, shift):
    start, transition, means = random_rows(rng, 3), random_rows(rng, 3, 3), rng.normal(0, 2, 3)
    plain = HMM(start, transition, Gaussian(means, [1, 2, 3]))
    y = plain.sample(40, rng=rng).observations
    padded = np.block([[transition, np.zeros((3, 1))], [np.full((1, 4), 0.25)]])
    emission = Gaussian((np.append(means, 0) + shift) * scale, np.array([1, 2, 3, 1]) * scale**2)
    other, readings = HMM([*start, 0], padded, emission), (y + shift) * scale
    np.testing.assert_allclose(other.smooth(readings).beliefs[:, :3], plain.smooth(y).beliefs, atol=1e-7)
    assert other.log_likelihood(readings) + 40 * np.log(scale) == pytest.approx(plain.log_likelihood(y))
    fitted, expected = em_step(other, readings)[0].emission, em_step(plain, y)[0].emission
    visited = plain.smooth(y).beliefs.sum(axis=0) > 2
    np.testing.assert_allclose(fitted.variances[:3][visited] / scale**2, expected.variances[visited], rtol=1e-5)


@settings(max_examples=60)
@given(
    generators,
    st.integers(1, 9),
    st.sampled_from([0, 1e5, 2147483647, -1e12, 2.0**63, 3.4e38]),
    st.sampled_from(UNIT_GAUSSIANS),
)
def test_chunks_change_nothing_even_at_an_extreme_reading(rng, window, extreme, emission):
    start, transition = rng.dirichlet([1, 1]), rng.dirichlet([1, 1], 2)
    model, y = HMM(start, transition, emission), rng.normal(2.5, 1, 9)
    y[rng.integers(9)] = extreme
    model.chain._layout.window = window
    # The likelihood ratio of two unit Gaussians is linear in the reading, and settles the state well within 200.
    ratios = (5 * y - 12.5).clip(-200, 200)
    tables = start, [transition] * 9, np.column_stack([np.zeros(9), ratios])
    paths, joint = path_logs(*tables)
    np.testing.assert_array_equal(model.viterbi(y).path, paths[joint.argmax()])
    exact = joint.max() - ratios @ paths[joint.argmax()] + stats.norm(5 * paths[joint.argmax()]).logpdf(y).sum()
    assert model.viterbi(y).log_probability == pytest.approx(exact)
    assert model.log_likelihood(y) == pytest.approx(exact - joint.max() + logsumexp(joint))
    np.testing.assert_array_equal(viterbi_in_pieces(model, y, megabytes=1e-9), paths[joint.argmax()])
    np.testing.assert_allclose(model.smooth(y).beliefs, marginals(*tables), atol=1e-9)
    for steps, beliefs in smooth_in_pieces(model, y, megabytes=1e-9):
        np.testing.assert_allclose(beliefs, marginals(*tables)[steps], atol=1e-9)
    online = model.online()
    np.testing.assert_allclose([online.update(each) for each in y], model.filter(y).beliefs, atol=1e-9)


@pytest.mark.parametrize(
    "emission",
    [
        Gaussian([[0, 0], [0, 5], [0, 9]], [[2, 1], [2, 4], [1, 1]]),
        FullGaussian([[0, 0], [0, 5], [0, 9]], [np.diag(each) for each in ([2, 1], [2, 4], [1, 1])]),
        Sensors(u=Gaussian([0, 0, 0], [2, 2, 1]), v=Gaussian([0, 5, 9], [1, 4, 1])),
    ],
)
def test_an_extreme_reading_does_not_drown_the_others_of_its_step(emission):
    model, y = HMM([1 / 3] * 3, np.eye(3), emission), [(1e12, 2.0), (-1e12, None)]
    densities = np.append(stats.norm([0, 5], [1, 2]).pdf(2), 0)
    np.testing.assert_allclose(model.filter(y).beliefs, [densities / densities.sum()] * 2)
    assert model.viterbi(y).path.tolist() == [1, 1]
    assert model.log_likelihood(y) == pytest.approx(-5e23)


def test_an_extreme_reading_that_only_a_ruled_out_state_would_take():
    transition, y = (
        np.array([[0.7, 0.3, 0], [0.4, 0.6, 0], [0, 0, 1]]),
        np.array([[0, -1, 0], [-1e17, -1e17, 0], [0, 0.5, 0], [-2, 0, 0]]),
    )
    model, tables = (
        HMM([0.6, 0.4, 0], transition, LogLikelihoods(3)),
        ([0.6, 0.4, 0], [transition] * 4, y * [[1], [0], [1], [1]]),
    )
    np.testing.assert_allclose(model.smooth(y).beliefs, marginals(*tables), atol=1e-12)
    paths, joint = path_logs(*tables)
    np.testing.assert_array_equal(model.viterbi(y).path, paths[joint.argmax()])


@given(generators, st.lists(st.integers(2, 4), min_size=3, max_size=4), st.booleans())
def test_varying_matrices_run_on_or_restart_as_their_number_says(rng, lengths, restart):
    start, logs = random_rows(rng, 3), rng.normal(size=(sum(lengths), 3))
    matrices = random_rows(rng, (max(lengths) if restart else sum(lengths)) - 1, 3, 3)
    model, firsts = HMM(start, matrices, LogLikelihoods(3)), np.cumsum(lengths) - lengths
    each = [(start, matrices[0 if restart else t :], logs[t : t + n]) for t, n in zip(firsts, lengths, strict=True)]
    expected = np.vstack([marginals(*tables) for tables in each])
    np.testing.assert_allclose(model.smooth(logs, lengths).beliefs, expected, atol=1e-12)
    scores = [path_logs(*tables)[1] for tables in each]
    assert model.viterbi(logs, lengths).log_probabilities == pytest.approx([joint.max() for joint in scores])
    assert model.log_likelihood(logs, lengths) == pytest.approx(sum(map(logsumexp, scores)))


def test_a_varying_chain_over_two_sequences():
    stay, flip = np.eye(2), np.eye(2)[::-1]
    model = HMM([1, 0], objects([stay, stay, flip]), np.full((2, 2), 0.5))
    assert model.viterbi([0] * 4, [2, 2]).path.tolist() == [0, 0, 0, 1]
    assert model.sample([2, 2]).path.tolist() == model.sample_paths([[0, 0], [0, 0]])[0].tolist() == [0, 0, 0, 1]
    assert model.smooth([0] * 4, [1, 3], lag=1)[1].tolist() == [0, 0, 0, 1]
    online = model.online()
    online.predict()
    assert online.forecast(2).tolist() == [[1, 0], [0, 1]]
    assert model.forecast([1, 0], start_step=2).tolist() == [[0, 1]]
    with pytest.raises(InputError, match="give 5, to follow the steps of all sequences end to end, or 1, to restart"):
        model.filter([0] * 6, [2, 2, 2])
