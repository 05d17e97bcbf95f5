"""Ctrl-C ends long work at its next window. The sensor here presses it, and counts how much is done after."""

import _thread
import threading

import numpy as np
import pytest

from trackdown import HMM
from trackdown.core.running.interrupts import stop_flag
from trackdown.hmm import Chain, Gaussian, fit, learn

STEPS = 40_000


@pytest.mark.parametrize("lengths", [None, [STEPS // 2] * 2])
@pytest.mark.parametrize(
    "work",
    [
        HMM.log_likelihood,
        HMM.filter,
        HMM.smooth,
        HMM.viterbi,
        HMM.sample_paths,
        fit,
        lambda _, *observations: learn(*observations, n_states=2, emission=Gaussian),
    ],
)
def test_ctrl_c_ends_the_work(work, lengths, monkeypatch):
    monkeypatch.setattr("trackdown.hmm.chains.layout.Layout.window", 100)
    model, real = HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], Gaussian([0, 1], 1)), Gaussian.log_likelihoods
    y, steps, first = model.sample(STEPS, rng=0).observations, [], threading.Lock()

    def sense(self, observations):
        steps.append(len(observations))
        if first.acquire(blocking=False):
            _thread.interrupt_main()
        # Give the main thread its turn to pass the news on.
        for _ in range(100 if len(steps) < 3 else 0):
            threading.Event().wait(0 if stop_flag()[0] else 0.05)
        return real(self, observations)

    monkeypatch.setattr(Gaussian, "log_likelihoods", sense)
    with pytest.raises(KeyboardInterrupt):
        work(model, y, lengths)
    assert sum(steps) < 300


def test_a_window_is_shorter_where_a_step_costs_more():
    assert Chain(np.full((1024, 1024), 1 / 1024))._layout.window <= 32 < Chain(np.eye(1024))._layout.window
