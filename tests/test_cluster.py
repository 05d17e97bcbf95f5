"""One seed gives one result, on this process or on a real Dask cluster."""

import pytest
from distributed import LocalCluster

from trackdown import InputError, wumpus

SMALL_CAVE = "width = 5\nheight = 2\nmicrophones = [[0, 0], [0, 1]]\nreadings = 3\nchances = 2"


@pytest.fixture(scope="module")
def scheduler():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def cave(tmp_path):
    (tmp_path / "cave.toml").write_text(SMALL_CAVE)
    return tmp_path / "cave.toml"


def test_wumpus_evaluation(cli, scheduler, cave):
    command = "wumpus", "evaluate", cave, "--runs", 300_000, "--json"
    assert cli(*command, "--scheduler", scheduler).json == cli(*command).json


def test_ghost_evaluation(cli, scheduler):
    command = "ghosts", "evaluate", "cellar", "--games", 30, "--json"
    assert cli(*command, "--scheduler", scheduler).json == cli(*command).json


def test_design_takes_microphones_out_of_a_corner(cli, scheduler, cave):
    command = "wumpus", "design", cave, "--runs", 5000, "--json"
    found = cli(*command, "--scheduler", scheduler).json
    assert found == cli(*command).json
    assert found["after"]["expected_interval"][0] > found["before"]["expected_interval"][1]


def test_design_needs_microphones():
    with pytest.raises(InputError, match="microphones"):
        wumpus.design(wumpus.Cave(sensors=["gps"]))
