"""The hunters: the greedy one, and the planner with its parts."""
