"""The tiger's policies in format version 2 open whole, earn the tiger's known values, and know their model's names."""

import json
from pathlib import Path

import numpy as np
import pytest

from trackdown import POMDP, InputError, pomdp

FOLDER = Path(__file__).parent


@pytest.mark.parametrize(
    ("name", "horizon", "value"), [("endless", None, 19.371), ("horizon", 4, 1.796), ("qmdp", None, 189)]
)
def test_version_2(name, horizon, value):
    path, tiger = FOLDER / f"pomdp-policy-2/{name}.npz", POMDP.load(FOLDER / "version-1/pomdp.npz")
    with np.load(path) as arrays:
        assert json.loads(arrays["header"].tobytes())["version"] == 2
    policy = pomdp.Policy.load(path, tiger)
    assert policy.horizon == horizon
    assert policy.value(tiger.start) == pytest.approx(value, abs=1e-3)
    controller = policy.controller()
    # With two steps left, it pays to listen once more.
    listens = 2 if horizon else 1
    assert [controller.observe("hear-left") for _ in range(listens + 1)] == ["listen"] * listens + ["open-right"]

    swapped = POMDP.from_mdp(tiger.mdp, tiger.emissions, observations=["hear-right", "hear-left"])
    with pytest.raises(InputError, match="observations have other names"):
        pomdp.Policy.load(path, swapped)


def test_a_model_of_version_2_keeps_its_actions_and_its_end():
    boxes = POMDP.load(FOLDER / "pomdp-version-2/boxes.npz")
    assert boxes.terminal.nonzero()[0].tolist() == [boxes.states.index("end")]
    assert boxes.available_actions({("a", 0): 1}) == ["a", "b"]
    assert pomdp.solve(boxes).lower == pytest.approx(8.575, abs=1e-3)


def test_a_model_of_version_2_keeps_its_variables():
    model = POMDP.load(FOLDER / "pomdp-version-2/variables.npz")
    assert repr(model.states[1]) == "(door='left', prize=True)"
    assert list(model.openings.names) == ["left", "right"]
    # The agent sees which door opens, and one time in four a prize lies behind it.
    assert pomdp.solve(model).lower == pytest.approx(0.25, abs=1e-3)
