"""Checking a filter of the user's against the exact belief."""
