"""Readers of graphs and of maps' costs. `containers` turns whatever holds a graph's edges into an `EdgeList`."""
