"""The mean of a policy's own value at the first chance, with a control variate.

Beliefs are conditional expectations, so the mean of any linear function of the belief is known exactly. Only what
the value differs from such a function has to be sampled. The value of seeing the state is one, and a least squares fit
to a pilot sample is another. The other half of the pilot chooses between them.
"""

from dataclasses import replace

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.core.numerics.estimates import Estimate
from trackdown.core.numerics.seeding import in_batches
from trackdown.core.running.progress import Progress
from trackdown.pomdp.stopping.bounds.confidence import margin
from trackdown.pomdp.stopping.bounds.sampling import RunSampler
from trackdown.pomdp.stopping.policy import StoppingPolicy

_PILOT_SHARE = 20
_PILOT_ENTRIES = 8_000_000
# Conjugate gradients find the large effects first, so stopping early keeps a small pilot from being overfitted.
_ITERATIONS = 3, 30


def first_values(
    policy: StoppingPolicy, runs: int, rng: np.random.Generator, progress: Progress
) -> tuple[Estimate, float]:
    """The mean of the policy's first value less the value of seeing the state, and its 99% margin upwards."""
    problem, informed = policy.problem, policy.problem._full_information
    sampler = RunSampler(problem, informed.gains[:1] + policy._overshoot)

    def draw(count: int, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        (beliefs,), weights = sampler.draw(count, rng)
        return beliefs, weights, policy._values(beliefs, problem.chances) - np.vecdot(beliefs, informed.values[0])

    def pilot(count: int) -> list[Floats]:
        return [np.concatenate(parts) for parts in zip(*in_batches(draw, count, problem.batch_size, rng), strict=True)]

    def residuals(control: Floats, beliefs: Floats, weights: Floats, values: Floats) -> Estimate:
        return Estimate.of(weights * (values - np.vecdot(beliefs, control)))

    def margin_of(control: Floats, sample: Estimate) -> float:
        """What the margin will be over all the runs, if they vary as `sample` does. No weight is above 2."""
        scaled = replace(sample, count=runs, squared_deviations=sample.squared_deviations * runs / sample.count)
        return margin(scaled, 2 * (policy._overshoot - control[informed.marginals[0] > 0].min()))

    control = np.zeros(problem.hmm.n_states)
    if (half := min(runs // _PILOT_SHARE, _PILOT_ENTRIES // problem.hmm.n_states) // 2) >= 100:
        (beliefs, _, values), trial = pilot(half), pilot(half)
        controls = [control, *(_least_squares(beliefs, values, iterations) for iterations in _ITERATIONS)]
        control = min(controls, key=lambda each: margin_of(each, residuals(each, *trial)))

    sample = Estimate()
    for part in in_batches(lambda count, rng: residuals(control, *draw(count, rng)), runs, problem.batch_size, rng):
        sample += part
        progress("Bounding", sample.count, 2 * runs)
    return replace(sample, mean=sample.mean + float(informed.marginals[0] @ control)), margin_of(control, sample)


def _least_squares(beliefs: Floats, values: Floats, iterations: int) -> Floats:
    from scipy.sparse.linalg import lsqr

    mean, scale = values.mean(), values.std() or 1.0
    fit: Floats = lsqr(beliefs, (values - mean) / scale, iter_lim=iterations)[0]
    return np.asarray(mean + scale * fit)
