"""Heuristic search value iteration (HSVI), the point-based solver.

Read `hsvi` first: it has the trials and the backups. Its lower bound is in `alpha_vectors`, and its upper bound in
`sawtooth` and `fast_informed_bound`. `mdp_bounds` has QMDP and the blind policies, which those start from.

`solver` is the user's entry, and `search` does the housekeeping between trials. The rest is layout: `belief_graph` and
`blocks` hold beliefs sparsely, `window` leaves out the states that no trial can reach yet, `store` names the arrays,
and `pools` and `allowance` manage their memory.
"""
