"""Measure and check a user's own agent."""
