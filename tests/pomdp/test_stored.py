"""A saved model comes back as it was, without copies of its tables; a damaged one is refused."""

import tracemalloc

import numpy as np
import pytest
from oracles.pomdps import random_tables

from trackdown import POMDP, InputError, pomdp


@pytest.mark.parametrize("costs", [False, True])
@pytest.mark.parametrize("options", [{}, {"terminal": [1]}])
def test_the_tables_come_back_to_the_last_digit(tmp_path, options, costs):
    model = POMDP(*random_tables(0)[:3], costs=costs, **options)
    model.save(tmp_path / "model")
    again = POMDP.load(tmp_path / "model")
    for name in "_transitions", "emissions":
        assert (getattr(again, name) != getattr(model, name)).nnz == 0
    np.testing.assert_array_equal(again.mdp.rewards, model.mdp.rewards)
    np.testing.assert_array_equal(again.terminal, model.terminal)


def test_outcomes_keep_their_own_rewards(tmp_path):
    POMDP([np.full((2, 2), 0.5)], np.eye(2), [[[1, 3], [1, 3]]]).save(tmp_path / "model")
    again = POMDP.load(tmp_path / "model")
    assert {again.step(0, 0, seed) for seed in range(20)} == {(0, 0, 1), (1, 1, 3)}


def test_loading_takes_little_more_memory_than_the_file(tmp_path):
    world = pomdp.Factored(8)
    for name in "xy":
        world.state(name, 70)
    world.observation("even", [False, True], lambda x: x % 2 == 0)
    world.reward(lambda x, action: x * action)
    world.build().save(path := tmp_path / "model")
    tracemalloc.start()
    POMDP.load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.8 * path.stat().st_size


@pytest.mark.parametrize("wrong", [np.nan, -7])
def test_damage_to_any_table_is_refused(tmp_path, wrong):
    POMDP(*random_tables(0)[:3]).save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as file:
        arrays = dict(file)
    accepted = []
    for name, array in arrays.items():
        if array.dtype.kind in ("f" if np.isnan(wrong) else "if"):
            np.savez(tmp_path / "damaged.npz", **arrays | {name: np.full_like(array, wrong)})
            try:
                accepted.append(POMDP.load(tmp_path / "damaged.npz"))
            except InputError:
                continue
    # The values of terminal states are never read, and -7 is a fine reward.
    assert len(accepted) == (1 if np.isnan(wrong) else 2)


def test_a_model_that_is_over_at_its_start_is_refused_in_those_words():
    with pytest.raises(InputError, match="every state that it can start in is terminal"):
        POMDP.from_rules("done", lambda state: [], lambda state, action: {}, lambda action, state: {})
