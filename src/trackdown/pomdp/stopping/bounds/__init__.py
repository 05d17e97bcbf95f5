"""What any policy can earn at most, and what a given one earns at least."""
