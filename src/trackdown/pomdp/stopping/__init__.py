"""Finite-horizon optimal stopping of a hidden Markov model.

With k chances left, the belief b is worth

    V(k, b) = max(g(b), W(k, b)),    W(k, b) = sum over o of P(o | b) V(k - 1, b after o),    V(1, b) = g(b)

where g(b) is the expected reward of the best action, and W is the value of waiting. `planning` approximates W, and
`bounds` finds out by simulation how good the policy is.

Batches of runs go to our own threads. They take dense products by `vecdot` or `einsum`, because `@` would start the
threads of BLAS beside them, which halves the speed.
"""
