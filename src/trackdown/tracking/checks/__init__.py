"""Refuse logs that can be read, but whose track would be wrong."""
