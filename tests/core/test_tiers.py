"""When a kernel is compiled. These kernels have no file, so no cache on disk can decide for them."""

import logging

import numpy as np
import pytest

from trackdown import InputError
from trackdown.core import jit
from trackdown.core.jit.notices import compiler_watch

SOURCE = """
def mean(values, repeats):
    total = 0.0
    for _ in range(repeats):
        for value in values:
            total += value
    return total / np.float64(len(values) * repeats), len(values)
"""


def fresh(**options):
    names = {"np": np, "__name__": "trackdown.example"}
    exec(SOURCE, names)
    return jit.kernel(**options)(names["mean"])


def is_compiled(kernel):
    return bool(kernel.dispatcher.signatures)


@pytest.fixture(autouse=True)
def _automatic():
    with jit.compiling("auto"):
        yield


def test_small_work_runs_uncompiled_and_returns_what_compiled_code_would():
    mean, before = fresh(), jit.overhead()
    answer = mean(np.arange(5.0), 1)
    assert answer == (2, 5)
    assert list(map(type, answer)) == [float, int]
    assert np.isnan(mean(np.empty(0), 1)[0])
    assert not is_compiled(mean)
    assert jit.overhead() > before


def test_large_work_is_compiled_at_once():
    by_size, by_estimate = fresh(), fresh(work=lambda values, repeats: len(values) * repeats)
    assert by_size(np.ones(10**6), 1) == (1, 10**6)
    assert by_estimate(np.ones(10), 10**6) == (1, 10)
    for mean in by_size, by_estimate:
        assert is_compiled(mean)
        assert mean.uncompiled_seconds == 0


def test_repeated_calls_are_compiled_in_the_end():
    mean = fresh(fixed_types=True)
    assert {mean(np.ones(2), 1) for _ in range(5000)} == {(1, 2)}
    assert is_compiled(mean)
    assert mean.uncompiled_seconds > 0


def test_a_mode_overrules_the_work():
    mean = fresh(work=lambda *_: 1e12)
    with jit.compiling("never"):
        mean(np.ones(2), 1)
    assert not is_compiled(mean)
    mean(np.ones(2), 1)
    assert is_compiled(mean)
    mean.function = lambda *_: "as plain Python"
    with jit.compiling("never"):
        assert mean(np.ones(2), 1) == "as plain Python"


def test_an_unknown_mode_is_refused():
    with jit.compiling("sometimes"), pytest.raises(InputError, match="auto, always or never"):
        fresh()(np.ones(2), 1)


def test_python_callers_hear_of_a_long_compilation_once(monkeypatch, caplog):
    logger = logging.getLogger("trackdown.compiling")
    monkeypatch.setattr(logger, "disabled", False)
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    monkeypatch.setattr(logger, "propagate", False)
    monkeypatch.setattr(compiler_watch, "seconds", 1.0)
    monkeypatch.setattr(compiler_watch, "_last_notice", None)
    for _ in range(2):
        fresh()(np.ones(10**6), 1)
    assert [record.levelname for record in caplog.records if "first use" in record.message] == ["WARNING"]


def test_time_limits_count_kernels_that_may_never_be_compiled():
    mean, before = fresh(), jit.overhead()
    with jit.compiling("never"):
        mean(np.arange(5.0), 1)
    assert jit.overhead() == before
