"""First-visit Monte Carlo prediction from four recorded episodes."""

import trackdown as td

episodes = td.mdp.Episodes.from_lists(
    [
        ["W", "a", 0, "X", "a", 10, "Y", "b", 0, "Z"],
        ["W", "a", -10, "X", "b", 0, "Z"],
        ["W", "b", 2, "Y", "c", 6, "Z"],
        ["W", "b", 0, "Y", "c", 12, "Z"],
    ]
)

if __name__ == "__main__":
    result = td.mdp.monte_carlo(episodes)
    for state, value, count, error in zip(
        result.states, result.values, result.counts, result.standard_errors, strict=True
    ):
        print(f"V({state}) = {value:g}, from {count} episodes, with standard error {error:.2f}")
