"""Turn what users pass into checked arrays, or say what is wrong with it."""
