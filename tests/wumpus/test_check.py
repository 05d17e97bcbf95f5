import numpy as np
import pytest
from oracles.student import Student

from trackdown import wumpus
from trackdown.wumpus import ENVIRONMENTS, AgentError, Cave

TRACKER, GPS, _, MICROPHONES, BOTH = (each.cave for each in list(ENVIRONMENTS.values())[:5])
WALLED = Cave(width=6, height=6, walls=[(2, 2), (3, 4)], sensors=["gps"])


@pytest.mark.parametrize("cave", [TRACKER, GPS, MICROPHONES, BOTH, WALLED])
def test_a_right_forecast_passes(cave):
    result = wumpus.check(cave, Student(cave), runs=5)
    assert result.largest_error < 1e-12
    assert (result.shortest, result.likely_mistake, result.other_start) == (None, None, False)
    assert result.to_frame().empty


def test_another_start_is_no_mistake():
    result = wumpus.check(GPS, Student(GPS, "rests first"), runs=5)
    assert (result.largest_error < 1e-12, result.likely_mistake, result.other_start) == (True, None, True)


@pytest.mark.parametrize(
    ("cave", "switches", "names"),
    [
        (MICROPHONES, ["independent"], ["independent microphones"]),
        (BOTH, ["independent"], ["independent microphones"]),
        (TRACKER, ["uniform"], ["no last direction"]),
        (GPS, ["always at rest"], ["no last direction"]),
        (GPS, ["restless"], ["no last direction"]),
        (MICROPHONES, ["restless"], ["no last direction"]),
        (GPS, ["present"], ["no prediction step"]),
        (GPS, ["present", "rests first"], ["no prediction step"]),
        (GPS, ["transposed"], ["swapped axes"]),
        (WALLED, ["transposed"], ["swapped axes"]),
        (TRACKER, ["renormalise"], ["wrong handling of walls"]),
        (GPS, ["leak"], ["wrong handling of walls"]),
        (WALLED, ["eighths"], ["wrong handling of walls"]),
        (MICROPHONES, ["eighths", "renormalise"], ["wrong handling of walls"]),
        (BOTH, ["no gps"], ["a sensor left out"]),
        (GPS, ["unnormalised"], ["not normalised"]),
        (GPS, ["transposed", "present"], ["swapped axes", "no prediction step"]),
        (TRACKER, ["present", "renormalise"], ["no prediction step"]),
    ],
)
def test_mistakes_are_named(cave, switches, names):
    result = wumpus.check(cave, Student(cave, *switches), runs=12)
    assert list(result.mistakes) == names
    assert result.largest_error >= result.shortest.error > 1e-3
    assert list(result.advice) == names


def test_a_wrong_number_is_not_taken_for_another_mistake():
    assert wumpus.check(GPS, Student(GPS, straight=0.45), runs=12).mistakes == ("wrong probabilities of motion",)


@pytest.mark.parametrize("cave", [TRACKER, MICROPHONES])
def test_no_mistake_is_named_where_none_fits(cave):
    rng = np.random.default_rng(0)
    for forecast in (lambda _: rng.dirichlet(np.ones(40)).reshape(5, 8)), lambda _: np.full((5, 8), 1 / 40):
        result = wumpus.check(cave, forecast, runs=12)
        assert result.likely_mistake is None
        assert result.largest_error > 0.1


def test_the_shortest_percept_is_shown():
    student = Student(GPS)
    result = wumpus.check(GPS, lambda percept: student(percept | {"sensors": percept["sensors"][-2:]}), runs=12)
    shortest = result.shortest
    assert len(shortest.percept.readings) == 3
    np.testing.assert_allclose(shortest.exact, student(shortest.percept.to_json()), atol=1e-12)
    table = result.to_frame()
    assert (table["forecast"] - table["exact"]).abs().max() == shortest.error


def test_a_forecast_may_need_a_whole_percept():
    student = Student(GPS, "present")
    result = wumpus.check(GPS, lambda percept: percept["sensors"][9] and student(percept), runs=12)
    assert (result.percepts, result.likely_mistake) == (12, "no prediction step")


@pytest.mark.parametrize("decimals", [2, 3, 5])
def test_rounding_is_no_mistake_and_hides_none(decimals):
    right, wrong = Student(GPS), Student(GPS, "present")
    assert wumpus.check(GPS, lambda percept: np.round(right(percept), decimals), runs=5).shortest is None
    result = wumpus.check(GPS, lambda percept: np.round(wrong(percept), decimals), runs=5)
    assert result.mistakes == ("no prediction step",)


def test_the_tolerance_says_what_counts():
    def nearly(percept):
        return np.array(Student(GPS)(percept)) * (1 + np.pi * 1e-5)

    assert wumpus.check(GPS, nearly, runs=3, tolerance=1e-4).shortest is None
    assert wumpus.check(GPS, nearly, runs=3).shortest is not None


@pytest.mark.parametrize("answer", [None, "WAIT", {(0, 0): 1.0}, [0.025] * 40, np.full((5, 8), np.nan), [[1], [1, 2]]])
def test_what_is_no_forecast_is_refused(answer):
    with pytest.raises(AgentError, match="must return 5 rows of 8 probabilities") as caught:
        wumpus.check(GPS, lambda percept: answer)
    assert len(caught.value.percept["sensors"]) == 10
