"""The cache of compiled kernels, tried on a copy of the package in processes of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import trackdown

KERNEL = """
from trackdown.core.jit import kernel
from trackdown.core.middle import doubled

@kernel
def answer():
    return doubled()
"""
MIDDLE = """
from trackdown.core import (
    setting,
)
from trackdown.core.jit import part

@part
def doubled():
    return 2 * setting.VALUE
"""


@pytest.fixture
def core(tmp_path):
    shutil.copytree(Path(trackdown.__file__).parent, tmp_path / "trackdown", ignore=shutil.ignore_patterns("__py*"))
    folder = tmp_path / "trackdown/core"
    for name, source in {"outer": KERNEL, "middle": MIDDLE, "setting": "VALUE = 1"}.items():
        (folder / f"{name}.py").write_text(source)
    return folder


def run(core):
    """The kernel's answer, and whether it came from the cache."""
    program = "from trackdown.core.outer import answer; print(answer(), len(answer.dispatcher.stats.cache_hits))"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment["TRACKDOWN_COMPILE"] = "always"
    done = subprocess.run(
        [sys.executable, "-B", "-c", program], cwd=core.parents[1], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    value, hits = map(int, done.stdout.split())
    return value, bool(hits)


def test_a_constant_two_imports_away_is_part_of_the_key(core):
    assert [run(core), run(core)] == [(2, False), (2, True)]
    (core / "setting.py").write_text("VALUE = 5")
    assert run(core) == (10, False)
    assert len(list(core.glob("__pycache__/outer.*.nbi"))) == 1


def test_a_damaged_entry_is_compiled_again(core):
    run(core)
    for suffix in "nbi", "nbc":
        next(core.glob(f"__pycache__/outer.*.{suffix}")).write_bytes(b"")
        assert run(core) == (2, False)
    assert run(core) == (2, True)
