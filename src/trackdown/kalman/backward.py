"""The Rauch-Tung-Striebel smoother (1965), run along each component's ancestry as in Kim (1994).

With m, P the filtered moments, m', P' those predicted from them, and s, S the smoothed ones of the next step:

    G = P F^T inverse(P'),    m += G (s - m'),    P += G (S - P') G^T
"""

import numpy as np

from trackdown.core.jit import kernel
from trackdown.kalman.forward import History
from trackdown.kalman.gaussians import Steps, add_sandwich, mix_into, predict, solve


@kernel(work=lambda _, history, __: 4 * history.bounds[-1] * history.components.means.shape[1] ** 3, allocates=True)
def backward(steps: Steps, history: History, most: int) -> None:
    """Turn the filtered components of a `history`, of which a step has at `most` so many, into smoothed ones."""
    logs, means, covariances, origins = history.components
    n = means.shape[1]
    # Weights stay logarithms, because a component that was all but ruled out can come back.
    later_logs, later_means, later_covariances = np.empty(most), np.empty((most, n)), np.empty((most, n, n))
    merged_logs = np.empty(most)
    mean, covariance, gain, work, sizes = np.empty(n), np.empty((n, n)), np.empty((n, n)), np.empty((n, n)), np.empty(n)
    for t in range(len(steps.decay) - 2, -1, -1):
        # What became of each merged component of this step, as one Gaussian.
        for place in range(most):
            later_logs[place] = merged_logs[place] = -np.inf
        for c in range(history.bounds[t + 1], history.bounds[t + 2]):
            place = origins[c]
            if logs[c] > -np.inf:
                later_logs[place] = np.logaddexp(later_logs[place], logs[c])
                share = np.exp(logs[c] - later_logs[place])
                mix_into(later_means[place], later_covariances[place], share, means[c], covariances[c])
        for c in range(history.bounds[t], history.bounds[t + 1]):
            merged_logs[history.merged[c]] = np.logaddexp(merged_logs[history.merged[c]], logs[c])

        for c in range(history.bounds[t], history.bounds[t + 1]):
            place = history.merged[c]
            if later_logs[place] == -np.inf:
                logs[c] = -np.inf
                continue
            logs[c] += later_logs[place] - merged_logs[place]
            mix_into(mean, covariance, 1.0, means[c], covariances[c])
            predict(steps, t + 1, mean, covariance, gain)
            for i in range(min(n, 2)):
                covariance[i, i] += history.leaps[t + 1]
            for i in range(n):
                for j in range(n):
                    work[i, j] = covariance[i, j]
                    covariance[i, j] = later_covariances[place, i, j] - covariance[i, j]
            solve(work, gain, sizes)  # Now the transpose of G.
            for k in range(n):
                for i in range(n):
                    means[c, i] += gain[k, i] * (later_means[place, k] - mean[k])
            add_sandwich(covariances[c], gain, covariance, work)
