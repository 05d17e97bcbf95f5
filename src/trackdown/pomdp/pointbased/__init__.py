"""The anytime point-based solver."""
