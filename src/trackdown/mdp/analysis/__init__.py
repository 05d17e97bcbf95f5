"""Exact and symbolic values, and how the optimal policy depends on a parameter."""
