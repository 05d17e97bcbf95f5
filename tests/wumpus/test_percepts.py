"""Percepts in forms that the course does not publish, and the agent in the course's own client."""

import multiprocessing
import pickle

import numpy as np
import pytest

from trackdown import InputError, wumpus
from trackdown.wumpus import Agent, Cave, Percept, percepts

STEPS = [{"gps": "3,2", "microphones": {"2,0": 1}}, {"gps": "4,2", "microphones": {"2,0": 0, "wumpus": 1.5}}]
NEW = {"sensors": STEPS, "remaining-attempts": 1}
OLD = {"remaining-time": 0, "sensor-locations": {"s1": [1, 2]}, "sensor-history": [{"s1": 0}, {"s1": 1}]}
LIGHT = OLD | {"wumpus-locations": [[5, 2], [6, 2]]}


def with_steps(**changes):
    return NEW | {"sensors": [step | changes for step in STEPS]}


@pytest.mark.parametrize(
    ("given", "plain", "warning"),
    [
        (NEW | {"round": 7}, NEW, "'round'"),
        (NEW | {"remaining-time": 3}, NEW, "'remaining-time'"),
        (OLD | {"sensors": 5}, OLD, "'sensors'"),
        (with_steps(smell=3), NEW, "'smell'"),
        (with_steps(a="1,1", b="2,2"), NEW, "'b'"),
        (with_steps(tracker="3,2", portal="0,0"), with_steps(tracker="3,2"), "'portal'"),
        (with_steps(place="3,2", time=4), with_steps(tracker="3,2"), "'place' as the tracker"),
        (with_steps(microphones={"2,0": 1, "unit": "dB"}), with_steps(microphones={"2,0": 1}), "microphones.unit"),
        (with_steps(microphones={"2,0": 1, "wumpus": None}), with_steps(microphones={"2,0": 1}), None),
        (OLD | {"sensor-history": [{"s1": None}, {"s1": 1}]}, OLD | {"sensor-history": [{}, {"s1": 1}]}, None),
        (NEW | {"sensors": [{"GPS": "3,2"}]}, NEW | {"sensors": [{"gps": "3,2"}]}, None),
        (OLD | {"sensor-history": [{"s1": 0, "t": None}, {"s1": 1}]}, OLD, "sensor-history.t"),
        (OLD | {"wumpus-locations": [[4, 2], [5, 2], [6, 2]]}, LIGHT, "more wumpus-locations"),
        (OLD | {"wumpus-locations": [{"y": 2, "x": 5}, "6,2"]}, LIGHT, None),
        (OLD | {"wumpus-locations": ["east", None]}, OLD, "not squares"),
        (OLD | {"wumpus-locations": [[6, 2]]}, OLD, "fewer wumpus-locations"),
    ],
)
def test_what_is_not_known_is_left_out_with_one_warning(given, plain, warning, caplog):
    percepts._warn_once.cache_clear()
    expected, found, _ = (Percept.from_json(each) for each in (plain, given, given))
    assert (found.cave, found.chances_left) == (expected.cave, expected.chances_left)
    np.testing.assert_array_equal(found.readings, expected.readings)
    assert caplog.text.count(warning) == 1 if warning else not caplog.text


def test_an_agent_keeps_its_options_in_a_pool():
    cave = Cave(width=2, height=1, sensors=["tracker"], motion={"stay": 0.7})
    percept = {"sensors": [{"tracker": "0,0"}] * 2, "remaining-attempts": 3}
    agents = [Agent(cave, "threshold", threshold=level, progress=lambda *_: None) for level in (0.6, 0.8)]
    assert [pickle.loads(pickle.dumps(agent))(percept) for agent in agents] == ["PORTAL 0,0", "WAIT"]
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.starmap(Agent(), [(NEW, None)]) == [wumpus.act(NEW)]


def test_an_agent_ignores_no_option():
    with pytest.raises(InputError, match="only with the `policy` 'threshold'"):
        Agent(threshold=0.5)
    with pytest.raises(InputError, match="another cave"):
        Agent(Cave(walls=[(5, 2)])).decide(Percept.from_json(NEW))


def test_a_percept_with_missing_readings_is_written_as_it_was_read():
    steps = [{"microphones": {"2,0": 1, "5,1": 0}, "gps": "-1,3"}, {"microphones": {"5,1": 2}}]
    written = {"sensors": steps, "remaining-attempts": 2}
    assert Percept.from_json(written).to_json() == written
