"""The point-based solver: heuristic search value iteration (HSVI). `hsvi` has the algorithm, so start there."""
