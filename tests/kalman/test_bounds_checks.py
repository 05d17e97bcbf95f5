"""Wrong shapes are refused before they reach a kernel, and full buffers are not overrun."""

import numpy as np
import pytest

from trackdown import InputError, kalman
from trackdown.kalman import Dynamics, Measurements, Mixture


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: Mixture([0, 0], [[1, 2], [2, 1]]), "correlation"),
        (lambda: Mixture([0, 0], [1, 1]), "2 x 2"),
        (lambda: Mixture([np.nan], [[1]]), "means"),
        (lambda: Dynamics(2, [[1, 0]], [[1]]), "square"),
        (lambda: Dynamics(2, np.ones((3, 1, 1)), [[1]]), "shape"),
        (lambda: Measurements([1, 0], [0, 0], 1, [1]), "in order"),
        (lambda: Measurements([0], [0], 0, [1]), "above zero"),
        (lambda: Measurements([0], [0], 1, [0, 0], anchors=[[0, 0]]), "three"),
        (lambda: Measurements([0], [0], 1, [0, 0], stretch=2), "stretch"),
        (
            lambda: kalman.filter(Mixture([0], [[1]]), Dynamics(1, [[1]], [[1]]), Measurements([1], [0], 1, [1])),
            "step 1",
        ),
        (
            lambda: kalman.filter(Mixture([0], [[1]]), Dynamics(1, [[1]], [[1]]), Measurements([0], [0], 1, [1, 1])),
            "1, 1 and 2",
        ),
    ],
)
def test_bad_models_are_refused(make, complaint):
    with pytest.raises(InputError, match=complaint):
        make()


def test_more_arcs_than_there_is_room_for():
    seen = Measurements(np.arange(40), 50, 1e-6, [0, 0], anchors=np.zeros((40, 3)))
    posterior = kalman.smooth(Mixture([0, 0], 1e4 * np.eye(2)), Dynamics(40, np.eye(2), 9 * np.eye(2)), seen)
    np.testing.assert_allclose(np.hypot(*posterior.component_means.T), 50, atol=8)  # An arc has its mean inside.


@pytest.mark.parametrize("alarm", [(0,), (0, 1), (0, np.nan), (-1, 0)])
def test_a_foreign_alarm_is_refused(alarm):
    with pytest.raises(InputError, match="alarm"):
        kalman.filter(Mixture([0], [[1]]), Dynamics(1, [[1]], [[1]]), Measurements([0], [0], 1, [1]), alarm=alarm)
