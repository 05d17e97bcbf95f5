"""Models from other descriptions than tables."""
