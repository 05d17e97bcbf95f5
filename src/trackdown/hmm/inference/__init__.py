"""Exact inference: forward-backward, Viterbi, and their variants for long sequences."""
