"""The kernels give the same answers as plain Python."""

import numpy as np
import pytest

from trackdown import HMM, InputError
from trackdown.core import jit
from trackdown.hmm import Gaussian
from trackdown.particles import JointFilter, ParticleFilter, from_belief

MODEL = HMM([0.5, 0.5, 0], [[0.8, 0.1, 0.1], [0.2, 0.8, 0], [0, 0.5, 0.5]], Gaussian([0, 3, 6], 1))


@pytest.mark.parametrize("method", ["systematic", "stratified", "residual", "multinomial"])
def test_filters(method):
    def answers():
        one = ParticleFilter(MODEL, 40, resampling=method, threshold=0.9, rng=0)
        two = JointFilter(MODEL, 2, 40, resampling=method, threshold=0.9, rng=0)
        beliefs = [np.vstack([one.update(y), two.update([y, 1])]) for y in (0.3, 2.0, None, 900.0, 4.0)]
        return [beliefs, one.log_likelihood, two.log_likelihood, two.particles, from_belief([0.3, 0.7, 0], 9)]

    compiled = answers()
    with jit.compiling("never"):
        for found, expected in zip(answers(), compiled, strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("state", [-1, 3])
def test_a_particle_that_is_no_state(state):
    tracker = ParticleFilter(MODEL, 4, rng=0)
    tracker.particles[2] = state
    with jit.compiling("never"):
        for call in lambda: tracker.belief, lambda: tracker.weigh([1, 1, 1]):
            with pytest.raises(InputError, match="from 0 to 2"):
                call()
