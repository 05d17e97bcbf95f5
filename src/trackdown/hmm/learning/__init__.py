"""Fit a model to observations by Baum-Welch."""
