import numpy as np
import pytest

from trackdown import InputError, wumpus
from trackdown.wumpus import ENVIRONMENTS, Agent, Cave

# The optimum's known range, and the rate of a portal at once.
KNOWN = {
    "ss26-2.2.1": (0.708415, 0.708415, 0.586),
    "ss26-2.2.2": (0.4416, 0.4418, 0.327),
    "ss26-2.2.3": (0.6223, 0.6229, 0.506),
    "ss26-2.2.4": (0.4795, 0.4813, 0.393),
    "ss26-2.2.5": (0.6070, 0.6080, 0.500),
    "ss22-light": (0.721489, 0.721489, 0.585),
    "ss22-normal": (0.4625, 0.4651, 0.368),
}


def tracked(*squares, left=5, key="tracker"):
    return {"sensors": [{key: square} for square in squares], "remaining-attempts": left}


@pytest.mark.parametrize("name", KNOWN)
def test_rates_and_bounds_match_the_known_ones(name):
    cave, (low, high, at_once) = ENVIRONMENTS[name].cave, KNOWN[name]
    result = wumpus.evaluate(cave, runs=20_000, rng=0)
    assert low - 0.005 < result.expected_rate.mean < high + 0.004
    assert result.capture_rate.mean == pytest.approx(result.expected_rate.mean, abs=0.012)
    if low == high:
        assert result.upper_bound.value == pytest.approx(low, abs=5e-7)
    else:
        # At a tenth of the effort, the allowance for what no run met is ten times as large.
        assert low < result.upper_bound.value < high + 0.016
        assert low - 0.002 < result.upper_bound.mean < high + 0.005
    hasty = wumpus.evaluate(cave, wumpus.policy_for(cave, "at-once"), runs=20_000, rng=0)
    assert hasty.expected_rate.mean == pytest.approx(at_once, abs=0.006)


def test_the_best_threshold_earns_its_known_rate():
    cave = ENVIRONMENTS["ss26-2.2.5"].cave
    result = wumpus.evaluate(cave, wumpus.policy_for(cave, "threshold"), runs=20_000, rng=0)
    assert result.expected_rate.mean == pytest.approx(0.592, abs=0.005)


def test_one_seed_gives_one_result_at_any_thread_count(monkeypatch):
    results = []
    for threads in "13":
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        results.append(wumpus.evaluate(ENVIRONMENTS["ss26-2.2.2"].cave, runs=5000, rng=7))
    assert results[0] == results[1]


@pytest.mark.parametrize(
    "cave",
    [
        Cave(microphones=[(x, 3 * x % 5) for x in range(8)] + [(0, 4), (7, 4)], chances=3),
        Cave(width=30, height=30, sensors=["gps", "microphones"], readings=4, chances=2),
        Cave(width=1, height=1, sensors=[], chances=1),
    ],
    ids=["ten microphones", "30 x 30", "one square"],
)
def test_unusual_caves(cave):
    best = wumpus.evaluate(cave, runs=1500, rng=0)
    hasty = wumpus.evaluate(cave, wumpus.policy_for(cave, "at-once"), runs=1500, rng=0)
    assert hasty.expected_rate.mean <= best.expected_rate.mean <= best.upper_bound.value
    assert best.capture_rate.mean == pytest.approx(best.expected_rate.mean, abs=0.04)


def test_actions_in_both_editions():
    assert wumpus.act(tracked("5,0", "6,0", "7,0"), "request info") == "PORTAL 7,0"
    assert wumpus.act(tracked("3,2", "3,2")) == "WAIT"
    assert wumpus.act(tracked("3,2", "3,2", left=1)) == "PORTAL 3,2"
    old = {"sensor-locations": {}, "sensor-history": [{}, {}], "wumpus-locations": [[3, 2], [3, 2]]}
    assert [wumpus.act(old | {"remaining-time": time}) for time in (5, 0)] == ["wait", "portal(3, 2)"]


def test_an_unknown_key_with_a_square_is_the_tracker(caplog):
    assert wumpus.act(tracked("6,0", "7,0", key="precise-location")) == "PORTAL 7,0"
    assert "precise-location" in caplog.text


@pytest.mark.parametrize(
    ("squares", "clean", "ignored"),
    [(["0,4", "0,3", "6,0", "7,0"], ["6,0", "7,0"], (0, 1)), (["5,0", "99,0", "7,0"], ["6,0", "7,0"], (1,))],
)
def test_recovers_from_impossible_readings(squares, clean, ignored, caplog):
    decision = Agent().decide(tracked(*squares))
    assert decision.ignored_steps == ignored
    np.testing.assert_allclose(decision.next_square, Agent().decide(tracked(*clean)).next_square)
    assert "impossible" in caplog.text


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"gps": "3;2"}, r"sensors\[0\].gps: must be a square"),
        ({"microphones": {"2,0": 3}}, "microphones.2,0: is 3"),
        ({"microphones": {"wumpus": float("nan")}}, "microphones.wumpus: "),
        ({"microphones": {"20,0": 1}}, r"microphones: \(20, 0\) is outside"),
    ],
)
def test_a_bad_percept_names_the_field(step, message):
    with pytest.raises(InputError, match=message):
        wumpus.act({"sensors": [step], "remaining-attempts": 2})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("widht = 3", "widht: is not a known field"),
        ("width = 0", "width: "),
        ("width = 100\nheight = 100", "at most 2,500 squares"),
        ("walls = [[9, 9]]", r"walls: \(9, 9\) is outside"),
        ("sensors = ['nose']", r"sensors\[0\]"),
        ("[motion]\nstraight = 0.9", "motion: straight, left and right add up to 1.1"),
        ("width = ", "not valid TOML"),
        ("\n", "is empty"),
    ],
)
def test_a_bad_cave_file_names_the_field(tmp_path, text, message):
    (tmp_path / "cave.toml").write_text(text)
    with pytest.raises(InputError, match=f"cave.toml: .*{message}"):
        Cave.load(tmp_path / "cave.toml")


def test_a_cave_file_as_windows_saves_it(tmp_path):
    (tmp_path / "cave.toml").write_bytes(b'\xef\xbb\xbfWidth = 6\r\n\r\nSensors = ["GPS"]\r\nwalls = ["1, 2"]\r\n')
    assert Cave.load(tmp_path / "cave.toml") == Cave(width=6, sensors=["gps"], walls=[(1, 2)])


@pytest.mark.parametrize(
    "damage", [lambda data: data[:500], lambda data: b"", lambda data: data[:900] + b"x" * 999 + data[1899:]]
)
def test_a_damaged_cache_is_rebuilt(tmp_path, monkeypatch, caplog, damage):
    monkeypatch.setenv("TRACKDOWN_CACHE", str(tmp_path))
    cave = Cave(sensors=["tracker"])
    bound = wumpus.solve(cave).bound
    (path,) = tmp_path.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert wumpus.solve(cave).bound == bound
    assert "damaged" in caplog.text
    monkeypatch.setattr("trackdown.wumpus.policies.solve_stopping", None)
    assert wumpus.solve(cave).bound == bound


def test_an_unwritable_cache_only_warns(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TRACKDOWN_CACHE", str(tmp_path / "file/cache"))
    assert wumpus.solve(Cave(sensors=["tracker"])).bound.exact
    assert "not cached" in caplog.text


@pytest.mark.parametrize("readings", [1, 2])
def test_the_bound_counts_what_other_sensors_add_to_the_tracker(readings):
    cave = wumpus.Cave(width=4, height=2, sensors=["tracker", "noise"], readings=readings, chances=2)
    result = wumpus.evaluate(cave, runs=100_000, rng=0)
    assert result.upper_bound.exact
    assert result.capture_rate.mean == pytest.approx(result.upper_bound.value, abs=2 * result.capture_rate.margin)


def test_the_cache_tells_caves_apart_by_readings_and_chances(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("TRACKDOWN_CACHE", str(tmp_path))
    cave = Cave(width=3, height=2, sensors=["gps"], readings=1, chances=1)
    bounds = [wumpus.solve(each).upper for each in (cave, cave.but(readings=2), cave.but(chances=2))]
    assert bounds[0] < bounds[1] < bounds[2]
    assert len(list(tmp_path.iterdir())) == 3
    assert "again" not in caplog.text


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"width": 10, "height": 6}, "other squares"),
        ({"width": 5, "height": 8}, "other squares"),
        ({"motion": {"stay": 0.8}}, "other motion"),
        ({"motion": {"left": 0.2, "right": 0.0}}, "other motion"),
        ({"chances": 6}, "knows 5 chances"),
    ],
)
def test_a_policy_for_another_cave_is_refused(changes, cause):
    cave = Cave(sensors=["tracker"])
    with pytest.raises(InputError, match=cause):
        wumpus.evaluate(cave.but(**changes), wumpus.policy_for(cave), runs=10)


def test_a_policy_for_other_sensors_gets_its_true_rate():
    cave = Cave(width=4, height=3, sensors=["gps"], readings=2, chances=3)
    result = wumpus.evaluate(cave, wumpus.policy_for(cave.but(sensors=["tracker"], chances=4)), runs=20_000, rng=0)
    assert result.expected_rate.mean == pytest.approx(result.capture_rate.mean, abs=0.012)
    assert result.expected_rate.mean < result.upper_bound.value


def test_a_solution_is_evaluated_as_its_policy(tmp_path):
    (tmp_path / "cave.toml").write_text("sensors = ['tracker']")
    given = wumpus.evaluate(tmp_path / "cave.toml", wumpus.solve("ss26-2.2.1"), runs=500, rng=0)
    assert given.capture_rate == wumpus.evaluate("ss26-2.2.1", runs=500, rng=0).capture_rate
    assert given.to_frame().loc["upper_bound", "value"] == pytest.approx(0.708415, abs=1e-6)


def test_a_decision_shows_its_forecast_by_square():
    table = Agent().decide(tracked("5,0", "6,0")).to_frame()
    assert (table.index.name, table.columns.name) == ("y", "x")
    assert (table.loc[0, 7], table.loc[1, 6], table.loc[0, 6]) == pytest.approx((0.6, 0.1, 0.3))


def test_the_expected_rate_of_few_runs_stays_below_the_bound():
    solution = wumpus.solve("ss26-2.2.2")
    for seed in range(10):
        rate = wumpus.evaluate("ss26-2.2.2", solution, runs=50, rng=seed).expected_rate
        assert 0.43 < rate.mean <= solution.upper
        assert rate.margin < 0.01


def test_playing_computes_no_bound_and_evaluating_adds_it(tmp_path, monkeypatch):
    monkeypatch.setenv("TRACKDOWN_CACHE", str(tmp_path))
    cave = Cave(width=4, height=4, sensors=["gps"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("trackdown.pomdp.stopping.solver.upper_bound", None)
        policy = wumpus.policy_for(cave)
    solution = wumpus.solve(cave)
    assert solution.gap < 0.01
    assert len(list(tmp_path.iterdir())) == 1
    beliefs = policy.problem.sample_beliefs(20, 0)[0]
    np.testing.assert_array_equal(policy.waiting(beliefs, 5), solution.policy.waiting(beliefs, 5))
