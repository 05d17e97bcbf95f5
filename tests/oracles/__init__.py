"""Slow, obviously right versions that share no code with the product."""
