"""Solve by strongly connected components, each after those that it leads to. `solver` is the entry."""
