"""A stopping problem as a general POMDP."""

import numpy as np
from scipy import sparse

from trackdown.core.errors import InputError
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.rows import merge_proportional
from trackdown.pomdp.stopping.problem import StoppingProblem

_MOST_ENTRIES = 5_000_000


def as_pomdp(problem: StoppingProblem) -> POMDP:
    """A POMDP with discount 1 and the same optimal value, for a problem with few observations.

    Its states are "begin", the problem's own at each step, and "end". Its actions are the problem's, and then
    waiting. Before the first chance every action waits; at the last, waiting takes action 0.

    Parameters
    ----------
    problem
        A problem whose observations can be listed.

    Returns
    -------
    POMDP
        It has ``steps * states + 2`` states, and one action more than the problem.
    """
    hmm = problem.hmm
    steps = problem.steps
    n = problem.hmm.n_states
    width = problem.rewards.shape[1]
    table = None if (listed := hmm.emission.table()) is None else merge_proportional(sparse.csr_array(listed.T)).T
    if table is None or table.nnz * steps * (width + 1) > _MOST_ENTRIES:
        raise InputError("this problem has too many observations to become a POMDP")
    size = steps * n + 2
    clock = np.repeat(np.arange(1, steps + 1), n)
    onward = sparse.kron(sparse.eye_array(steps, k=1), hmm.chain.matrix(), format="csr")
    begin = sparse.csr_array(np.append(hmm.start, np.zeros((steps - 1) * n))[None])

    def transition(stops: np.ndarray) -> sparse.csr_array:
        going = sparse.diags_array(1.0 - stops) @ onward
        ending = sparse.csr_array(1.0 * stops[:, None])
        return sparse.block_array(
            [[sparse.csr_array((1, 1)), begin, None], [None, going, ending], [None, None, [[1.0]]]], format="csr"
        )

    rewards = np.zeros((size, width + 1))
    rewards[1:-1, :-1] = np.tile(problem.rewards.toarray(), (steps, 1)) * (clock >= problem.readings)[:, None]
    rewards[1:-1, -1] = rewards[1:-1, 0] * (clock == steps)
    rewards[1:-1, -1] -= problem.waiting_cost * ((clock >= problem.readings) & (clock < steps))
    silence = sparse.csr_array(np.ones((1, 1)))
    emission = sparse.block_array(
        [[None, silence], [sparse.vstack([table] * steps), None], [None, silence]], format="csr"
    )
    transitions = [transition(clock >= problem.readings)] * width + [transition(clock == steps)]
    return POMDP(transitions, emission, rewards, 1.0, start=0)
