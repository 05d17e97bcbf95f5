"""Where a search runs: graphs and maps, and heuristics over them."""
