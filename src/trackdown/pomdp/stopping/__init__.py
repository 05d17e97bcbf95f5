"""Finite-horizon optimal stopping of a hidden Markov model."""
