"""Read and check what users pass: observations, lengths, labels and indices."""
