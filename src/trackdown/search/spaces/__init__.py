"""Where a search runs: graphs and maps, their readers, and heuristics over them."""
