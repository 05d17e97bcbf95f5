"""Saved and exported models keep their answers."""

import gymnasium
import numpy as np
import pytest
from containers import generators
from decision_models import check_bound, extreme_model
from hypothesis import given

from trackdown import MDP, pomdp, solve
from trackdown import mdp as m

MODELS = {
    "grid": m.from_grid("..../.#../....", terminal={(3, 0): 1, (3, 1): -1}, discount=1, start=(0, 2)),
    "lake": m.from_gymnasium(gymnasium.make("FrozenLake-v1")),
    "dense": MDP(np.random.default_rng(0).dirichlet([1] * 5, (3, 5)), np.arange(15).reshape(5, 3) % 4, 0.9),
    "costs": m.from_outcomes({("s", "a"): [("s", 1, 0.5), ("end", 4, 0.5)]}, costs=True),
}


@pytest.mark.filterwarnings("ignore::trackdown.ConvergenceWarning")
@given(generators)
def test_a_saved_model_keeps_its_bounds(tmp_path_factory, rng):
    (mdp, tables), path = extreme_model(rng, 0.9999), tmp_path_factory.mktemp("models") / "model.npz"
    mdp.save(path)
    check_bound(m.solve(MDP.load(path)), tables, 0.9999)


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_a_saved_model_is_the_same(model, tmp_path):
    model.save(tmp_path / "model")
    again = MDP.load(tmp_path / "model")
    np.testing.assert_allclose(solve(again).values, solve(model).values, atol=2e-6)
    assert list(m.simulate(again, "uniform", 5, max_steps=20, rng=0)) == list(
        m.simulate(model, "uniform", 5, max_steps=20, rng=0)
    )


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_cassandras_format_keeps_the_values_of_a_model_that_ends(model, tmp_path):
    pomdp.write(model, tmp_path / "model.mdp")
    values = solve(pomdp.read(tmp_path / "model.mdp")).values
    np.testing.assert_allclose(values[: model.n_states], solve(model).values, atol=2e-6)
