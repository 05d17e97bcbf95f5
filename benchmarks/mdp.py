"""The default MDP solver beside QuantEcon, to a value error of 1e-6."""

from functools import partial

import gymnasium
import numpy as np
from quantecon.markov import DiscreteDP
from scipy import sparse

from benchmarks.measure import against, best_times, duration, header, process, row
from trackdown import Grid, solve
from trackdown.mdp import from_grid, from_gymnasium, from_rows


def tables(mdp):
    """A model as plain arrays, where ending is one more state that pays nothing."""
    n, rewards = mdp.n_states, np.nan_to_num(mdp.rewards)
    matrices = [sparse.csr_array(each) for each in mdp.transitions]
    last = sparse.csr_array([[1.0]])
    leaks = [sparse.csr_array((1 - each.sum(axis=1)).round(12)[:, None]) for each in matrices]
    whole = [
        sparse.block_array([[each, leak], [None, last]], format="csr")
        for each, leak in zip(matrices, leaks, strict=True)
    ]
    return whole, np.vstack([rewards[:n], np.zeros(mdp.n_actions)]), mdp.discount


def slippery_grid(rng, side=500):
    return tables(from_grid(Grid(np.ones((side, side))), terminal={(side - 1, side - 1): 0}, reward=-1))


def walled_grid(rng, side=500):
    is_open = rng.random((side, side)) > 0.15
    is_open[-3:, -3:] = True
    return tables(
        from_grid(Grid(is_open), terminal={(side - 1, side - 1): 0}, reward=-rng.uniform(0.5, 1.5, (side, side)))
    )


def garnet(rng, n=50_000):
    rows = np.repeat(np.arange(n), 10)
    matrices = [
        sparse.csr_array((rng.dirichlet([1] * 10, n).ravel(), (rows, rng.integers(n, size=10 * n))), (n, n))
        for _ in range(10)
    ]
    return matrices, rng.random((n, 10)), 0.99


def dense(rng):
    return rng.dirichlet([1] * 500, (20, 500)), rng.random((500, 20)), 0.95


def forest(rng, n=100_000):
    states = np.arange(n)
    cut = sparse.csr_array((np.ones(n), (states, 0 * states)), (n, n))
    grow = sparse.csr_array((np.ones(n), (states, np.minimum(states + 1, n - 1))), (n, n))
    rewards = np.column_stack([4.0 * (states == n - 1), 1.0 * (states > 0) + (states == n - 1)])
    return [0.1 * cut + 0.9 * grow, cut], rewards, 0.99


def toy(name):
    newest = max(key for key in gymnasium.registry if key.startswith(f"{name}-"))
    return lambda rng: tables(from_gymnasium(gymnasium.make(newest)))


WORKLOADS = {
    "slippery grid, 250,000 states": (slippery_grid, 5),
    "the same with walls and random costs": (walled_grid, 2.5),
    "Garnet, 50,000 x 10 x 10": (garnet, 2),
    "dense, 500 x 20": (dense, 2),
    "forest, 100,000 states": (forest, 2),
    "Taxi": (toy("Taxi"), 5),
    "FrozenLake8x8": (toy("FrozenLake8x8"), 5),
}

MILLION = """
import numpy as np, trackdown as td
assert td.solve(td.mdp.from_grid(td.Grid(np.ones((1000, 1000))), terminal={(500, 500): 1})).converged
"""


def run(options):
    header("Workload", "trackdown", "QuantEcon, best method", "Lead", "With building, shared", "With building, copied")
    for name, (build, target) in WORKLOADS.items():
        if options.only in name:
            _compare(name, *build(np.random.default_rng(0)), target)
    _, seconds, peak = process("-c", MILLION)
    print(f"\nA grid of a million states, from a new process: {duration(seconds)}, {peak:.0f} MB")


def _compare(name, transitions, rewards, discount, target):
    n, width = rewards.shape
    states, actions = np.divmod(np.arange(n * width), width)
    if isinstance(transitions, np.ndarray):
        rows = transitions[actions, states]
        native = rewards, rows.reshape(n, width, n), discount
    else:
        rows = sparse.csr_matrix(sparse.vstack(transitions, format="csr")[actions * n + states])
        native = rewards.ravel(), rows, discount, states, actions
    build = partial(from_rows, rows, rewards.ravel(), discount, row_states=states, row_actions=actions)
    (mdp, copying), (_, sharing), (peer, their_building) = best_times(
        build, lambda: build(copy=False), lambda: DiscreteDP(*native)
    )
    methods = {
        f"modified, k={k}": {"method": "mpi", "k": k} for k in ((20, 100) if n > 200_000 else (3, 10, 20, 50, 100))
    }
    if n < 1000:
        methods |= {"policy iteration": {"method": "pi", "max_iter": 50}, "value iteration": {"method": "vi"}}
    # Its epsilon bounds the policy's loss; the values are within half of it.
    rivals = (partial(peer.solve, **{"epsilon": 2e-6, "max_iter": 10**5} | settings) for settings in methods.values())
    (solution, ours), *others = best_times(lambda: solve(mdp), *rivals)
    times = {label: seconds for label, (_, seconds) in zip(methods, others, strict=True)}
    if max(np.abs(result.v - solution.values).max() for result, _ in others) > 2e-6:
        raise AssertionError(f"{name}: the values differ")
    best = min(times, key=times.get)
    row(
        name,
        duration(ours),
        f"{duration(times[best])}, {best}",
        against(times[best] / ours, target),
        *(against((times[best] + their_building) / (ours + own), 1.5) for own in (sharing, copying)),
    )
