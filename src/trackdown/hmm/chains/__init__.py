"""Transition matrices, and their layout for the kernels."""
