import tracemalloc

import numpy as np
import pandas as pd
import pytest
from oracles.paths import log, marginals, path_logs, random_rows
from scipy import sparse
from scipy.special import logsumexp

from trackdown import HMM, ImpossibleEvidenceError, InputError
from trackdown.hmm import Gaussian, LogLikelihoods, Moves, em_step, smooth_in_pieces, viterbi_in_pieces

UMBRELLA = HMM([0.5, 0.5], [[0.7, 0.3], [0.3, 0.7]], [[0.9, 0.1], [0.2, 0.8]])
EYE = np.eye(2)


def near(expected, places=6):
    return pytest.approx(expected, abs=0.6 * 10**-places)


def unroll_three_states(chain, steps):
    """One size is enough, and each costs a compilation."""
    return (0, 0, 0) if chain.n_states == 3 and chain.forward.is_dense else ()


@pytest.fixture(params=["dense", "sparse", "unrolled", "tiny windows", "halves", "sparse halves"])
def form(request, monkeypatch):
    """Every way through the kernels; returns the conversion for a transition matrix."""
    if request.param == "unrolled":
        for module in "passes", "decoding":
            monkeypatch.setattr(f"trackdown.hmm.inference.{module}.unrolling", unroll_three_states)
    if request.param == "tiny windows":
        monkeypatch.setattr("trackdown.hmm.chains.layout.Layout.window", 2)
        monkeypatch.setattr("trackdown.hmm.inference.path_sampling.WINDOW_WORK", 8000)
    if request.param.endswith("halves"):
        monkeypatch.setattr("trackdown.hmm.inference.two_filter._LEAST_WORK", 0)
    return sparse.csr_array if request.param.startswith("sparse") else np.array


def random_case(seed, form):
    rng = np.random.default_rng(seed)
    n, steps, extreme, varying = rng.choice([1, 2, 3, 3, 5]), rng.integers(1, 7), seed % 3 > 0, seed % 4 == 0
    start = random_rows(rng, n, extreme=extreme)
    matrices = random_rows(rng, steps if varying else 1, n, n, extreme=extreme)
    logs = rng.normal(size=(steps, n))
    if extreme:
        logs += rng.choice([0, 0, 0, -100, -340, -400, -800, -5000, -np.inf], (steps, n)) + rng.choice([0, 900])
    model = HMM(start, [form(m) for m in matrices] if varying else form(matrices[0]), LogLikelihoods(n))
    return model, logs, (start, np.broadcast_to(matrices, (steps, n, n)))


def test_everything_matches_enumeration(form):
    impossible = 0
    for seed in range(400):
        model, logs, tables = random_case(seed, form)
        paths, joint = path_logs(*tables, logs)
        assert model.log_likelihood(logs) == pytest.approx(logsumexp(joint), rel=1e-11, abs=1e-11), seed
        if joint.max() == -np.inf:
            impossible += 1
            step = next(t for t in range(len(logs)) if path_logs(*tables, logs[: t + 1])[1].max() == -np.inf)
            for method in model.filter, model.smooth, model.viterbi, model.sample_paths:
                with pytest.raises(ImpossibleEvidenceError, match=f"step {step} is"):
                    method(logs)
            continue
        for lag in 0, 2, 99:
            expected = [marginals(*tables, logs[: t + 1 + lag])[t] for t in range(len(logs))]
            np.testing.assert_allclose(model.smooth(logs, lag=lag).beliefs, expected, rtol=1e-9, atol=1e-290)
        filtered, online = model.filter(logs), model.online()
        np.testing.assert_allclose(filtered.beliefs, model.smooth(logs, lag=0).beliefs, rtol=1e-9, atol=1e-290)
        np.testing.assert_allclose([online.update(row) for row in logs], filtered.beliefs, rtol=1e-9, atol=1e-290)
        assert online.log_likelihood == pytest.approx(filtered.log_likelihood)
        decoding = model.viterbi(logs)
        assert decoding.log_probability == pytest.approx(joint.max())
        assert joint[(paths == decoding.path).all(axis=1)] == pytest.approx(joint.max())
    assert impossible > 5


def test_expected_moves_match_enumeration(form):
    for seed in range(300):
        model, logs, tables = random_case(seed, form)
        paths, joint = path_logs(*tables, logs)
        if model.chain.varying or joint.max() == -np.inf:
            continue
        counts = np.zeros((model.n_states,) * 2)
        np.add.at(counts, (paths[:, :-1], paths[:, 1:]), np.exp(joint - logsumexp(joint))[:, None])
        visited = counts.sum(axis=1) > 1e-9
        fitted = sparse.csr_array(em_step(model, logs)[0].transition).toarray()
        np.testing.assert_allclose(fitted[visited], counts[visited] / counts[visited].sum(axis=1)[:, None], atol=1e-9)


@pytest.mark.parametrize("seed", [3, 6, 9, 12, 24])
def test_sampled_paths_follow_the_posterior(form, seed):
    model, logs, tables = random_case(seed, form)
    paths, joint = path_logs(*tables, logs)
    codes = model.sample_paths(logs, count=20_000, rng=0) @ model.n_states ** np.arange(len(logs))[::-1]
    shares = np.bincount(codes, minlength=len(paths)) / 20_000
    np.testing.assert_allclose(shares, np.exp(joint - logsumexp(joint)), atol=0.012)


def test_sequences_are_independent(form):
    rng = np.random.default_rng(0)
    model = HMM(random_rows(rng, 3), form(random_rows(rng, 3, 3)), random_rows(rng, 3, 4))
    lengths = rng.integers(1, 9, 30)
    y = model.sample(lengths, rng=rng).observations
    parts = np.split(y, np.cumsum(lengths)[:-1])
    for method in model.filter, model.smooth, lambda *arguments: model.smooth(*arguments, lag=2):
        np.testing.assert_allclose(method(y, lengths).beliefs, np.vstack([method(part).beliefs for part in parts]))
    np.testing.assert_array_equal(model.viterbi(y, lengths).path, np.hstack([model.viterbi(p).path for p in parts]))
    np.testing.assert_allclose(model.filter(y, lengths).log_likelihoods, [model.log_likelihood(p) for p in parts])


def test_a_long_left_to_right_chain_matches_log_space(form):
    transition = 0.99 * np.eye(12) + 0.01 * np.eye(12, k=1)
    transition[-1, -1] = 1
    emission = Gaussian(np.arange(12) * 3.0, 1.0)
    y = np.repeat([0.0, 33, 3, 20, 6], 300)
    logs = emission.log_likelihoods(y[:, None])
    alpha, beta = [log(np.eye(12)[0]) + logs[0]], [np.zeros(12)]
    for t in range(1, len(y)):
        alpha.append(logsumexp(alpha[-1][:, None] + log(transition), axis=0) + logs[t])
        beta.append(logsumexp(log(transition) + beta[-1] + logs[-t], axis=1))
    posterior = HMM(np.eye(12)[0], form(transition), emission).smooth(y)
    assert posterior.log_likelihood == pytest.approx(logsumexp(alpha[-1]), rel=1e-12)
    np.testing.assert_allclose(posterior.beliefs, np.exp(np.add(alpha, beta[::-1]) - logsumexp(alpha[-1])), atol=1e-7)


@pytest.mark.parametrize("steps", [1, 5, 6, 17, 18, 150])
@pytest.mark.parametrize("varying", [False, True])
def test_pieces_give_the_answers_of_the_whole(form, steps, varying):
    rng = np.random.default_rng(steps)
    matrices = [form(each) for each in random_rows(rng, steps, 5, 5, extreme=True)]
    model = HMM(random_rows(rng, 5), matrices if varying else matrices[0], LogLikelihoods(5))
    logs, beliefs = rng.normal(size=(steps, 5)) * rng.choice([1, 300], (steps, 1)), np.zeros((steps, 5))
    for piece, part in smooth_in_pieces(model, logs, megabytes=1e-9):
        beliefs[piece] += part
    np.testing.assert_allclose(beliefs, model.smooth(logs).beliefs, atol=1e-9)
    np.testing.assert_array_equal(viterbi_in_pieces(model, logs, megabytes=1e-9), model.viterbi(logs).path)


def test_the_umbrella_model():
    y, filtered = [0, 0, 1, 0, 0], [0.818182, 0.883357, 0.190668, 0.730794, 0.867339]
    online, decoding = UMBRELLA.online(), UMBRELLA.viterbi(y)
    assert UMBRELLA.log_likelihood(y) == near(-3.372502)
    assert UMBRELLA.filter(y)[0] == near(filtered)
    assert [online.update(symbol)[0] for symbol in y] == near(filtered)
    assert UMBRELLA.smooth(y)[0] == near([0.867339, 0.820419, 0.307484, 0.820419, 0.867339])
    assert (decoding.names, decoding.log_probability) == (y, near(-4.459028))
    belief = UMBRELLA.filter([0, 0]).beliefs[-1]
    assert UMBRELLA.forecast(belief)[0, 0] == near(0.653343)
    assert UMBRELLA.forecast_observations(belief)[0, 0] == near(0.65734)
    assert UMBRELLA.log_likelihood([0, 0, 1], [2, 1]) == near(-1.844053)


@pytest.mark.parametrize(
    "y", [[0, None, 0], [0, np.nan, 0], np.ma.masked_equal([0, 9, 0], 9), np.array([[0], [np.nan], [0]])]
)
def test_a_missing_observation(y):
    assert np.exp(UMBRELLA.log_likelihood(y)) == near(0.3221)
    assert UMBRELLA.smooth(y).beliefs[1, 0] == near(0.739056)


def test_the_best_path_is_not_the_best_states():
    model, y = HMM([0.6, 0.4], [[0.7, 0.3], [0.4, 0.6]], [[0.1, 0.4, 0.5], [0.7, 0.2, 0.1]]), [0, 1, 0, 2]
    assert np.exp(model.log_likelihood(y)) == near(0.0096296, 7)
    assert model.viterbi(y).path.tolist() == [1, 1, 1, 0]
    assert model.smooth(y).beliefs.argmax(axis=1).tolist() == [1, 0, 1, 0]


def test_cases_that_scaling_gets_wrong():
    posterior = HMM([0.5, 0.5], EYE, [[0.9, 0.1], [0.1, 0.9]]).smooth([0] * 400 + [1] * 800)
    assert posterior.log_likelihood == near(-1006.0156, 4)
    np.testing.assert_allclose(posterior[1], 1)
    assert HMM([1, 1e-20], EYE, EYE).log_likelihood([1]) == near(-46.0517, 4)
    np.testing.assert_allclose(HMM([1, 0], [[1 - 1e-9, 1e-9], [0, 1]], EYE).smooth([0, 1]).beliefs, EYE)


def test_impossible_evidence_names_the_step_and_spares_the_filter():
    model = HMM([1, 0], EYE, EYE)
    assert model.log_likelihood([0, 1]) == -np.inf
    for attempt in model.filter, model.smooth, lambda y: em_step(model, y):
        with pytest.raises(ImpossibleEvidenceError, match="step 1 is"):
            attempt([0, 1])
    with pytest.raises(ImpossibleEvidenceError, match="step 2 of sequence 1"):
        model.filter([0, 0, 0, 1], [1, 3])
    online = model.online()
    online.update(0)
    with pytest.raises(ImpossibleEvidenceError, match="step 1"):
        online.update(1)
    assert (online.update(0).tolist(), online.step) == ([1, 0], 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"start": [0.5, 0.6]}, "start sums to 1.1"),
        ({"transition": [[1, 0], [0.5, 0.4]]}, "transition, from state 'sun', sums to 0.9"),
        ({"transition": sparse.csr_array([[1.5, -0.5], [0, 1]])}, "from state 'rain', has -0.5"),
        ({"transition": [EYE, [[np.nan, 1], [0, 1]]]}, "transition 1, from state 'rain', has nan"),
        ({"transition": np.eye(3)}, r"transition must have shape \(2, 2\)"),
        ({"emission": np.eye(3)}, "start has 2 states, but emission has 3"),
        ({"emission": [[1], [0, 1]]}, "emission must be a rectangular"),
        ({"states": ["a", "a"]}, "'a' is named twice"),
    ],
)
def test_bad_models_are_refused_by_name(change, message):
    with pytest.raises(InputError, match=message):
        HMM(**{"start": [0.5, 0.5], "transition": EYE, "emission": EYE, "states": ["rain", "sun"]} | change)


@pytest.mark.parametrize(
    ("y", "lengths", "message"),
    [
        ([0, 2], None, "step 1: unknown symbol 2"),
        ([-1], None, "step 0: unknown symbol -1"),
        ([0, 0.5], None, "step 1: unknown symbol 0.5"),
        (["0"], None, "unknown symbol '0'"),
        (np.array([[0, 1], [1, 0]]), None, "one symbol a step"),
        ([[0, 1], [1]], [2, 1], "leave out `lengths`"),
        ([[0, 1], [2]], None, "2 sequences end to end: step 2: unknown symbol 2"),
        ([[0, 1], []], None, "sequence 1 is empty"),
        ({0, 1}, None, "not 'set'"),
        ([], None, "no observations"),
        ([0, 1], [3], "lengths add up to 3"),
        ([0, 1], [2, 0], "at least 1"),
    ],
)
def test_bad_observations_are_refused_by_name(y, lengths, message):
    with pytest.raises(InputError, match=message):
        UMBRELLA.log_likelihood(y, lengths)


def test_pandas_tables_are_read_by_their_labels():
    transition = pd.DataFrame([[0.1, 0.9], [0.6, 0.4]], index=["rain", "sun"], columns=["sun", "rain"])
    emission = pd.DataFrame([[0.8, 0.2], [0, 1]], index=["sun", "rain"], columns=["dry", "wet"])
    model = HMM(pd.Series({"sun": 0, "rain": 1}), transition, emission, symbols=["wet", "dry"])
    assert model.filter(pd.Series(["wet", None], dtype="string"))["rain"] == near([1, 0.9])
    assert model.log_likelihood(["wet", "dry"]) == near(np.log(0.1 * 0.8))


def test_a_model_does_not_change():
    start = np.array([0.5, 0.5])
    model = HMM(start, EYE, EYE)
    start[0] = 9
    assert model.start[0] == 0.5
    with pytest.raises(ValueError, match="read-only"):
        model.transition[0, 0] = 0


def peak_memory(function):
    function()
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize("model", [UMBRELLA, HMM([0.5, 0.5], UMBRELLA.transition, Gaussian([0, 1], 1))])
def test_log_likelihood_needs_no_more_memory_for_longer_input(model, monkeypatch):
    monkeypatch.setattr("trackdown.core.running.threads.thread_count", lambda: 1)
    y = model.sample(2_000_000, rng=0).observations
    assert (
        peak_memory(lambda: model.log_likelihood(y))
        < 1.2 * peak_memory(lambda: model.log_likelihood(y[:400_000])) + 1e4
    )


def test_a_hundred_thousand_states_stay_sparse():
    n = 100_000
    ring = sparse.csr_array(sparse.diags_array([0.5, 0.5, 0.5], offsets=[0, 1, 1 - n], shape=(n, n)))

    def use():
        model = HMM(np.full(n, 1 / n), ring, ring)
        sample = model.sample(12, rng=0)
        assert abs(model.viterbi(sample.observations).path - sample.path).max() <= 1
        assert model.smooth(sample.observations).beliefs[np.arange(12), sample.path].min() > 0
        assert sparse.issparse(em_step(model, sample.observations)[0].transition)
        np.testing.assert_allclose(model.stationary(), 1 / n)

    assert peak_memory(use) < 150e6


def test_stationary_distributions():
    assert HMM([1, 0], [[0, 1], [1, 0]], EYE).stationary() == near([0.5, 0.5])
    assert HMM([1, 0], [[1 - 1e-18, 1e-18], [3e-18, 1]], EYE).stationary() == near([0.75, 0.25])
    for seed in range(40):
        rng = np.random.default_rng(seed)
        moves = rng.random((7, 7)) * (rng.random((7, 7)) < 0.2) + 0.1 * np.eye(7)
        model = HMM(random_rows(rng, 7), moves / moves.sum(axis=1)[:, None], np.eye(7))
        assert model.stationary() == near(model.start @ np.linalg.matrix_power(model.transition, 2**20))


def test_samples_follow_the_model():
    model = HMM([0.2, 0.8], [[0.9, 0.1], [0.4, 0.6]], [[0.7, 0.3], [0.1, 0.9]], symbols="ab")
    sample = model.sample([2] * 50_000, rng=0)
    assert sample.path.reshape(-1, 2).mean(axis=0) == pytest.approx([0.8, 0.5], abs=0.01)
    assert (sample.observations[sample.path == 0] == "a").mean() == pytest.approx(0.7, abs=0.01)
    assert HMM([1, 0], [EYE, EYE[::-1], EYE], EYE).sample(4).path.tolist() == [0, 0, 1, 1]
    with pytest.raises(InputError, match="there are 3"):
        HMM([1, 0], [EYE] * 3, EYE).filter([0] * 5)


def test_moves_that_lead_to_one_state_are_one_transition(monkeypatch):
    monkeypatch.setattr("trackdown.hmm.inference.two_filter._LEAST_WORK", 0)
    chain = Moves([[0, 0, 1, 1], [1, 1, 0, 0]]).chain([[0.3, 0.3, 0.4, 0], [0.35, 0.35, 0.3, 0]])
    moved, plain = (HMM([0.5, 0.5], each, UMBRELLA.emission) for each in (chain, [[0.6, 0.4], [0.3, 0.7]]))
    y = [0, 0, 1, 0, 1, 1, 1]
    assert moved.viterbi(y).log_probability == pytest.approx(plain.viterbi(y).log_probability)
    assert (moved.sample_paths(y, count=50, rng=0) == plain.sample_paths(y, count=50, rng=0)).all()
    assert em_step(moved, y)[0].transition.toarray() == pytest.approx(em_step(plain, y)[0].transition)
    assert np.asarray(moved.forecast([1, 0], 2)) == pytest.approx(np.array([[0.6, 0.4], [0.48, 0.52]]))
