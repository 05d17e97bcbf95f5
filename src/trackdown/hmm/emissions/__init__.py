"""The law of an observation in each state: the interface, and the built-in families."""
