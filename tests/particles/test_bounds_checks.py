"""Particles and evidence of the wrong shape, or from another model, are refused before a kernel sees them."""

import numpy as np
import pytest

from trackdown import HMM, InputError
from trackdown.particles import JointFilter, ParticleFilter, from_belief, resample, to_belief

MODEL, LARGER = HMM([0.5, 0.5], np.eye(2), np.eye(2)), HMM([0, 0, 1], np.eye(3), np.eye(3))


@pytest.mark.parametrize("particles", [[0, 1, 2], [0, -1, 0], [0, 10**12, 0], [0, 1], [0] * 9])
def test_particles_that_were_set_by_hand(particles):
    single, joint = ParticleFilter(MODEL, 3), JointFilter(MODEL, 1, 3)
    single.particles, joint.particles = np.array(particles), np.array(particles)[:, None]
    for call in lambda: single.update(0), lambda: single.belief, lambda: joint.update([0]), lambda: joint.belief:
        with pytest.raises(InputError, match="particles"):
            call()
    for cloud in single, joint:
        with pytest.raises(InputError):
            cloud.predict() if len(particles) == 3 else cloud.resample()


@pytest.mark.parametrize(
    "call",
    [
        lambda cloud: cloud.predict(LARGER.chain),
        lambda cloud: cloud.predict(np.eye(3)),
        lambda cloud: cloud.weigh([1, 1, 1]),
        lambda cloud: cloud.update([0, 0, 0]),
        lambda cloud: cloud.update(2),
        lambda cloud: setattr(cloud, "model", LARGER),
        lambda _: resample([]),
        lambda _: resample([0, 0]),
        lambda _: from_belief([0.5, 0.5], 0),
        lambda _: to_belief([0, 2], 2),
        lambda _: to_belief([0, 1], 2, [1]),
    ],
)
def test_foreign_parts(call):
    for cloud in ParticleFilter(MODEL, 3), JointFilter(MODEL, 2, 3):
        with pytest.raises(InputError):
            call(cloud)
