from pathlib import Path

import numpy as np
import pytest

from trackdown import MDP, POMDP, InputError, pomdp

TIGER = (Path(__file__).parents[2] / "examples/tiger.pomdp").read_text()


@pytest.fixture
def read(tmp_path):
    def from_text(text, encoding="utf-8"):
        (tmp_path / "model.pomdp").write_bytes(text.encode(encoding))
        return pomdp.read(tmp_path / "model.pomdp")

    return from_text


def still(rewards, *, states=1, actions=1, discount=0.5, values="reward", start=""):
    head = f"discount: {discount}\nvalues: {values}\nstates: {states}\nactions: {actions}\nobservations: 2\n{start}"
    return f"{head}\nT: * identity\nO: * uniform\n{rewards}"


def tables(model):
    parts = model._transitions.toarray(), model.emissions.toarray(), model.mdp._pairs.rewards, model.mdp.start
    return np.concatenate([*map(np.ravel, parts), [model.mdp.discount, model.mdp.costs]])


@pytest.mark.parametrize(
    ("text", "horizon", "value"),
    [
        (still("R: 0:*:*:* 1\nR: 1:*:*:* 5", actions=2, values="cost"), None, 2),
        (still("R: 0:0:*:0 -100\nR: 0:0:*:1 -20\nR: 0:1:*:* 4", states=2), None, -56),
        (still("R: 0:0:0\n-1e2 -2E+1\nR: 0:1\n9 9\n4 4.", states=2), None, -56),
        (still("R: *:*:*:* 1", discount=1), 7, 7),
        (still("R: *:0:*:* 6", states=12, start="start: " + "0.083333 " * 12), None, 1),
    ],
)
def test_known_values(read, text, horizon, value):
    solution = pomdp.solve(read(text), horizon=horizon, gap=1e-7)
    assert (solution.lower, solution.upper) == pytest.approx((value, value))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (still("", states=2, start="start: 0 0"), "start"),
        (still("", states=10**12), "line 3"),
        (TIGER.replace("0.85 0.15", "0.85 0.25"), "sums to 1.1"),
        (TIGER.replace("R: listen", "R: lisen"), "line 17.*lisen"),
        (TIGER.replace("-1\n", "nan\n"), "line 17"),
    ],
)
def test_a_defect_is_named(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_from_windows_is_the_same_model(read, encoding):
    assert np.array_equal(tables(read(TIGER.replace("\n", "\r\n"), encoding)), tables(read(TIGER)))


@pytest.mark.parametrize("seed", range(20))
def test_writing_and_reading_gives_the_same_model(seed, tmp_path):
    rng = np.random.default_rng(seed)
    n, actions, observations = rng.integers(1, 6, 3)
    moves, emissions = (rng.dirichlet(np.full(size, 0.2), (actions, n)) for size in (n, observations))
    start = rng.dirichlet(np.ones(n))
    model = POMDP(moves, emissions, rng.normal(size=(n, actions)), rng.random(), start=start, costs=bool(seed % 2))
    pomdp.write(model, tmp_path / "model.pomdp")
    assert tables(pomdp.read(tmp_path / "model.pomdp")) == pytest.approx(tables(model), rel=1e-12)


@pytest.mark.parametrize(
    ("start", "lines"), [([1 / 3] * 3, []), ([0, 0, 1], ["start: 2"]), ([1, 0, 0], ["start: 0"]), ([0.5, 0.5, 0], [])]
)
def test_the_start_of_an_mdp_is_one_state_or_absent(start, lines, tmp_path):
    pomdp.write(MDP([np.eye(3)], np.ones((3, 1)), 0.5, start=start), tmp_path / "model.mdp")
    assert [line for line in (tmp_path / "model.mdp").read_text().splitlines() if line.startswith("start")] == lines
    assert pomdp.read(tmp_path / "model.mdp").start == pytest.approx(start)


def test_a_state_named_like_a_keyword_is_that_state(read):
    assert read(still("", states="plain Uniform", start="start: Uniform")).start.tolist() == [0, 1]
    assert read(still("", states="plain Uniform", start="start: uniform")).start.tolist() == [0.5, 0.5]


def test_a_colon_may_stand_before_the_number(read):
    model = read(still("T: * : * : * 0.0\nT: 0 : a : b : 1.0\nT: 0 : b : a : 1.0\nR: 0:a:*:* : 3", states="a b"))
    assert model._transitions.toarray().tolist() == [[0, 1], [1, 0]]
    assert model.mdp.rewards.tolist() == [[3], [0]]
