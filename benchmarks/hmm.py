"""HMM inference beside hmmlearn, dynamax and a SciPy sparse loop."""

from importlib.util import find_spec

import numpy as np
from scipy import sparse

from benchmarks.hmm_peers import dynamax_jobs, hmmlearn_jobs, scipy_jobs
from benchmarks.measure import against, best_times, duration, header, row
from trackdown import HMM
from trackdown.core.arrays import dense
from trackdown.hmm import Gaussian, em_step

JOBS = "log-likelihood", "smoothing", "Viterbi", "EM step"


def dense_model(n, rng, emission=None):
    return HMM(rng.dirichlet([1] * n), rng.dirichlet([1] * n, n), emission or rng.dirichlet([1] * 16, n))


def gaussian_model(n, rng):
    return dense_model(n, rng, Gaussian(rng.normal(0, 2, (n, 3)), rng.uniform(0.5, 2, (n, 3))))


def sparse_model(successors, rng):
    n, width = successors.shape
    entries = rng.dirichlet([1] * width, n).ravel(), (np.repeat(np.arange(n), width), successors.ravel())
    return HMM(np.full(n, 1 / n), sparse.csr_array(entries, (n, n)), rng.dirichlet([1] * 16, n))


def grid_model(side, rng):
    y, x = np.divmod(np.arange(side**2), side)
    moves = (0, 0), (0, 1), (1, 0), (0, -1), (-1, 0)
    return sparse_model(
        np.stack([(y + dy).clip(0, side - 1) * side + (x + dx).clip(0, side - 1) for dx, dy in moves], 1), rng
    )


def scattered_model(n, rng):
    return sparse_model(np.column_stack([np.arange(n), rng.integers(n, size=(n, 3))]), rng)


# The model, its size, the sequences' lengths, and the ratio to reach for each job.
WORKLOADS = {
    "dense, 4 states, 1e6 steps": (dense_model, 4, [10**6], [3] * 4),
    "dense, 64 states, 1e5 steps": (dense_model, 64, [10**5], [4, 4, 2.5, 4]),
    "dense, 512 states, 2,000 steps": (dense_model, 512, [2000], [1.2, 1.2, 4, 1.2]),
    "10,000 sequences of 15, 174 states": (scattered_model, 174, [15] * 10_000, [8] * 4),
    "sparse grid, 2,500 states, 200 steps": (grid_model, 50, [200], [100] * 4),
    "Gaussian, 5 states, 1e5 steps": (gaussian_model, 5, [10**5], [2] * 4),
    "dense, 20 states, 1e4 steps": (dense_model, 20, [10**4], [2] * 4),
    "dense, 4 states, 10 steps": (dense_model, 4, [10], [1] * 4),
}


def run(options):
    peers = {name: jobs for name, jobs in [("hmmlearn", hmmlearn_jobs), ("dynamax", dynamax_jobs)] if find_spec(name)}
    header("Workload", "Job", "trackdown", "Fastest peer", "Lead", "Lead over a SciPy loop")
    for name, (build, size, lengths, targets) in WORKLOADS.items():
        if options.only in name:
            _compare(name, build(size, np.random.default_rng(0)), np.array(lengths), targets, peers)
    model = dense_model(4, np.random.default_rng(0))
    online, peer = model.online(), hmmlearn_jobs(model, np.array([3]), None)[1]
    (_, ours), (_, theirs) = best_times(lambda: online.update(3), peer)
    row(
        "dense, 4 states",
        "one streaming update",
        duration(ours),
        f"hmmlearn, {duration(theirs)}",
        against(theirs / ours, 1),
        "",
    )


def _compare(name, model, lengths, targets, peers):
    y = model.sample(lengths, rng=1).observations
    given = lengths if len(lengths) > 1 else None
    ours = (
        lambda: model.log_likelihood(y, given),
        lambda: model.smooth(y, given).beliefs,
        lambda: model.viterbi(y, given).path,
        lambda: em_step(model, y, given)[0].transition,
    )
    rivals = {peer: jobs(model, y, lengths) for peer, jobs in peers.items()}
    if sparse.issparse(model.transition):
        rivals["scipy"] = scipy_jobs(model, y, lengths)
    for index, (job, target) in enumerate(zip(JOBS, targets, strict=True)):
        (answer, seconds), *others = best_times(ours[index], *(jobs[index] for jobs in rivals.values()))
        times = {}
        for peer, (theirs, their_seconds) in zip(rivals, others, strict=True):
            times[peer] = their_seconds
            _check(job, model, y, lengths, answer, theirs)
        loop, best = times.pop("scipy", None), min(times, key=times.get)
        lead = against(times[best] / seconds, target)
        row(
            name,
            job,
            duration(seconds),
            f"{best}, {duration(times[best])}",
            lead,
            against(loop / seconds, 2.5) if loop else "",
        )


def _check(job, model, y, lengths, ours, theirs):
    if job == "Viterbi":
        # Paths can tie, so it is their scores that must agree.
        logs, inner = model.emission.log_likelihoods(model.emission.prepare(y)), np.ones(len(y), bool)
        inner[np.cumsum(lengths) - lengths] = False
        ours, theirs = (
            logs[np.arange(len(y)), path].sum()
            + np.log(model.start[path[~inner]]).sum()
            + np.log(dense(model.transition)[np.roll(path, 1)[inner], path[inner]]).sum()
            for path in (ours, theirs)
        )
    ours, theirs = (each.toarray() if sparse.issparse(each) else np.asarray(each) for each in (ours, theirs))
    if job == "EM step":
        # Where a state was never visited, the libraries differ in what its row becomes.
        visited = model.smooth(y, lengths).beliefs.sum(axis=0) > 1e-6
        ours, theirs = ours[visited], theirs[visited]
    if not np.allclose(ours.ravel(), theirs.ravel(), rtol=1e-7, atol=1e-7):
        raise AssertionError(f"the answers to {job} differ")
