import gc
import json
import logging
import os
import runpy
import signal
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from trackdown.cli import main
from trackdown.pomdp import solve_stopping

# Most tests are of compiled code, so that what they cover does not depend on the cache or on their order.
os.environ.setdefault("TRACKDOWN_COMPILE", "always")
# A shell starts its background jobs with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)
logging.getLogger("trackdown.compiling").disabled = True

# The same examples in every run. A first call may compile, so time says nothing.
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=30, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Every full garbage collection would otherwise walk all the imported libraries and the collected tests."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _quick_policies(tmp_path_factory):
    """Keep the user's cache out of the tests, and solve with a tenth of the effort."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRACKDOWN_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setattr(
            "trackdown.wumpus.policies.solve_stopping",
            lambda problem, **options: solve_stopping(problem, **options | {"effort": 0.1}),
        )
        yield


@pytest.fixture
def shared_data():
    """Finds third-party data in TRACKDOWN_DATA, and skips the test without it."""

    def find(name):
        path = Path(os.environ.get("TRACKDOWN_DATA", Path(__file__).parents[2] / "shared/data")) / name
        if not path.exists():
            pytest.skip(f"the third-party data {name} is missing; set TRACKDOWN_DATA")
        return path

    return find


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def example(capsys, monkeypatch):
    """Runs a script of examples/. Returns its names, with what it printed as `output`."""

    def run(name, *, as_main=True):
        monkeypatch.setattr("sys.argv", [name])
        names = runpy.run_path(
            str(Path(__file__).parents[1] / f"examples/{name}.py"), run_name="__main__" if as_main else name
        )
        return SimpleNamespace(**names, output=capsys.readouterr().out)

    return run
