import numpy as np
from tiers import both_ways

from trackdown.core.numerics.sampling import RowSampler


def test_alias_tables_hold_the_probabilities_and_draw_alike_uncompiled():
    row = np.array([0.02, 0.3, 0.03, 0.35, 0.3])

    def job():
        sampler, rng = RowSampler(row[None]), np.random.default_rng(0)
        _, thresholds, outcomes = sampler.tables
        own = thresholds.clip(0, 1)
        np.testing.assert_allclose(np.bincount(outcomes, np.column_stack([own, 1 - own]).ravel()) / len(row), row)
        return [sampler.draw_one(0, rng) for _ in range(20)]

    plain, compiled = both_ways(job)
    assert plain == compiled
