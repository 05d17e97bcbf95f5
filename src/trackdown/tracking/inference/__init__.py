"""From readings to positions: likelihoods, the filter and the smoother, and the summary of a belief."""
