"""The commands of the hunt."""

import io

import pytest
from PIL import Image


def test_commands(cli, tmp_path, monkeypatch):
    summary = cli(
        "ghosts", "evaluate", "cellar", "--hunter", "greedy", "--filter", "joint", "--games", 5, "--json"
    ).json
    assert (summary["games"], summary["mean_score"]) == (5, pytest.approx(800 - summary["mean_turns"]))
    assert "planner saves" in cli("ghosts", "evaluate", "cellar.lay", "--games", 5).out
    assert "All caught" in cli("ghosts", "watch", "cellar", "--seed", 1).out
    assert cli("ghosts", "watch", "cellar", "--max-rounds", 6, "--gif", tmp_path / "game.gif").code == 0
    with Image.open(tmp_path / "game.gif") as gif:
        assert gif.n_frames == 7
    monkeypatch.setattr("sys.stdin", io.StringIO("dDx q"))
    shown = cli("ghosts", "play", "--seed", 1).out
    assert ("round 3" in shown, "round 4" in shown) == (True, False)
