"""The search for a finite-state controller with few nodes that earns nearly what a policy does."""
