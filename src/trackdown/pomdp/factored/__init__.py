"""POMDPs described by variables, in Python or in POMDPX files."""
