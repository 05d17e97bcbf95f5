import numpy as np
import pytest

from trackdown import wumpus
from trackdown.core import jit


@pytest.mark.parametrize("sensors", ["tracker", "gps,microphones", "microphones,noise"])
def test_likelihoods_are_the_same_uncompiled(sensors):
    cave = wumpus.Cave(width=4, height=3, microphones=[(0, 0), (3, 2)], sensors=sensors, readings=3, chances=2)
    readings = wumpus.simulate(cave, rng=0).readings[0]
    readings[1, 5:6] = np.nan
    readings[2, 5:6] = 7
    emission = wumpus.stopping_problem(cave).hmm.emission
    compiled = emission.log_likelihoods(readings)
    with jit.compiling("never"):
        np.testing.assert_allclose(emission.log_likelihoods(readings), compiled, rtol=1e-12)
    assert np.isfinite(compiled[0]).any()
    assert np.isneginf(compiled[2]).all() == bool(cave.microphones)
