"""Online planning: search from the belief in hand, with a model that can only be sampled."""
