"""The kernels of the online search give the same answers as plain Python."""

import pytest
from generative_models import from_tables
from oracles.pomdps import random_tables

from trackdown import POMDP, pomdp
from trackdown.core import jit


@pytest.mark.parametrize("has_tables", [True, False])
def test_a_plan(has_tables):
    tables, found = random_tables(2), []
    for mode in "always", "never":
        with jit.compiling(mode):
            model = POMDP(*tables[:3], 0.8, start=tables[3]) if has_tables else from_tables(tables, 0.8, draws=2)
            plan = pomdp.OnlinePlanner(model, horizon=3, simulations=100, scenarios=50, rng=0).plan()
            found.append((plan.action, plan.stopped_by, *plan.intervals[plan.action]))
    assert found[1] == pytest.approx(found[0])
