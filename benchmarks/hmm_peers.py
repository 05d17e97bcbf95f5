"""The four HMM jobs in other libraries, each used in its fastest way.

Every job returns something to compare: a log-likelihood, beliefs, a path, or a new transition matrix.
"""

import logging

import numpy as np
from scipy import sparse

from trackdown.core.arrays import dense
from trackdown.hmm import Gaussian


def hmmlearn_jobs(model, y, lengths):
    from hmmlearn import hmm

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    gaussian, options = (
        isinstance(model.emission, Gaussian),
        {"implementation": "scaling", "init_params": "", "n_iter": 1},
    )
    column, transition = y.reshape(len(y), -1), dense(model.transition)

    def build():
        peer = (hmm.GaussianHMM if gaussian else hmm.CategoricalHMM)(model.n_states, **options)
        peer.startprob_, peer.transmat_ = model.start.copy(), transition.copy()
        if gaussian:
            peer.means_, peer.covars_ = model.emission.means.copy(), model.emission.variances.copy()
        else:
            peer.emissionprob_, peer.n_features = model.emission.probabilities.copy(), 16
        return peer

    peer = build()
    return (
        lambda: peer.score(column, lengths),
        lambda: peer.predict_proba(column, lengths),
        lambda: peer.predict(column, lengths),
        lambda: build().fit(column, lengths).transmat_,
    )


def dynamax_jobs(model, y, lengths):
    import jax

    jax.config.update("jax_enable_x64", True)
    import jax.numpy as jnp
    from dynamax import hidden_markov_model as dynamax

    start, matrix = jnp.array(model.start), jnp.array(dense(model.transition))
    transposed, data = jnp.array(dense(model.transition).T.copy()), jnp.array(y.reshape(len(lengths), -1, *y.shape[1:]))

    def logs(sequence):
        emission = model.emission
        if isinstance(emission, Gaussian):
            return jax.scipy.stats.norm.logpdf(sequence[:, None], emission.means, np.sqrt(emission.variances)).sum(
                axis=2
            )
        return jnp.log(emission.probabilities.T)[sequence]

    def filtered(sequence, _, transposed):
        # Its filter transposes the matrix at every step, unless it is handed one that cancels that.
        return dynamax.hmm_filter(start, None, logs(sequence), transition_fn=lambda _: transposed.T)

    def smoothed(sequence, matrix, transposed):
        forward = filtered(sequence, matrix, transposed)
        backward = dynamax.hmm_backward_filter(matrix, logs(sequence))[1]
        beliefs = forward.filtered_probs * backward
        return beliefs / beliefs.sum(axis=1, keepdims=True), forward

    def counted(sequence, matrix, transposed):
        beliefs, forward = smoothed(sequence, matrix, transposed)
        ratios = jnp.where(forward.predicted_probs > 0, beliefs / forward.predicted_probs, 0)
        emitted = sequence.T @ beliefs if sequence.ndim > 1 else jax.ops.segment_sum(beliefs, sequence, 16)
        return forward.filtered_probs[:-1], ratios[1:], emitted

    def em(parts):
        moves = matrix * jnp.einsum("kti,ktj->ij", parts[0], parts[1])
        return moves / moves.sum(axis=1, keepdims=True), parts[2].sum(axis=0)

    def job(each, finish):
        def whole(data, *matrices):
            if len(data) == 1:
                return finish(jax.tree.map(lambda part: part[None], each(data[0], *matrices)))
            return finish(jax.vmap(each, (0, None, None))(data, *matrices))

        compiled = jax.jit(whole)
        return lambda: np.asarray(jax.tree.leaves(jax.block_until_ready(compiled(data, matrix, transposed)))[0])

    return (
        job(lambda *arguments: filtered(*arguments).marginal_loglik, jnp.sum),
        job(lambda *arguments: smoothed(*arguments)[0], lambda beliefs: beliefs.reshape(len(y), -1)),
        job(lambda sequence, matrix, _: dynamax.hmm_posterior_mode(start, matrix, logs(sequence)), jnp.ravel),
        job(counted, em),
    )


def scipy_jobs(model, y, lengths):
    """The scaled recursion as a loop over steps, with all sequences side by side."""
    matrix, table = sparse.csr_array(model.transition), model.emission.probabilities
    onward, steps, edges = sparse.csr_array(matrix.T), y.reshape(len(lengths), -1).T, matrix.tocoo()

    def forward(keep):
        belief, total, kept = model.start[:, None], 0.0, []
        for t, symbols in enumerate(steps):
            belief = (onward @ belief if t else belief) * table.take(symbols, axis=1)
            sums = belief.sum(axis=0)
            belief /= sums
            total += np.log(sums).sum()
            kept += [(belief, sums)] * keep
        return kept if keep else total

    def smooth(count):
        kept, future, moves = forward(True), 1.0, 0.0
        beliefs, emitted = np.empty((len(steps), model.n_states, len(lengths))), np.zeros(table.shape)
        for t in reversed(range(len(steps))):
            np.multiply(kept[t][0], future, out=beliefs[t])
            if count:
                emitted += beliefs[t] @ np.eye(16)[steps[t]]
            if t:
                ahead = table.take(steps[t], axis=1) * future / kept[t][1]
                future = matrix @ ahead
                if count:
                    moves += np.einsum("ek,ek->e", kept[t - 1][0][edges.row], ahead[edges.col])
        if not count:
            return beliefs.transpose(2, 0, 1)
        counts = sparse.csr_array((moves * edges.data, (edges.row, edges.col)), matrix.shape)
        return counts / counts.sum(axis=1)[:, None]

    def viterbi():
        width = np.diff(onward.indptr).max()
        slots = np.minimum(onward.indptr[:-1, None] + np.arange(width), onward.indptr[1:, None] - 1)
        sources, weights, logs = onward.indices[slots], np.log(onward.data[slots]), np.log(table)
        best = [np.log(model.start)[:, None] + logs.take(steps[0], axis=1)]
        for symbols in steps[1:]:
            arrivals = best[-1][sources.T] + weights.T[:, :, None]
            best.append(arrivals.max(axis=0) + logs.take(symbols, axis=1))
        path, each = [best.pop().argmax(axis=0)], np.arange(len(lengths))
        for scores in reversed(best):
            choice = (scores[sources[path[-1]], each[:, None]] + weights[path[-1]]).argmax(axis=1)
            path.append(sources[path[-1], choice])
        return np.array(path[::-1]).T.ravel()

    return lambda: forward(False), lambda: smooth(False), viterbi, lambda: smooth(True)
