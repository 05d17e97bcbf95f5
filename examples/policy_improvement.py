"""Evaluate the random policy on four states, improve it, and make the result epsilon-greedy."""

import trackdown as td

mdp = td.mdp.from_outcomes(
    {
        ("W", "a"): [("X", 4, 0.5), ("Y", 2, 0.5)],
        ("W", "b"): [("Z", 3, 1)],
        ("X", "a"): [("Z", 0, 0.8), ("Z", 25, 0.2)],
        ("X", "b"): [("Z", 0, 1)],
        ("Y", "a"): [("Z", 1, 1)],
        ("Y", "b"): [("Z", 5, 1)],
        ("Z", "a"): [("Z", 0, 1)],
        ("Z", "b"): [("Z", 0, 1)],
    },
    discount=0.8,
)

if __name__ == "__main__":
    random = td.mdp.solve_exact(mdp, "uniform")
    better = td.mdp.evaluate(mdp, td.mdp.greedy(mdp, random.values))
    for state in mdp.states:
        q = ", ".join(f"Q({action}) = {value}" for action, value in random.q[state].items())
        print(f"{state}: V = {random.values[state]}, {q}; improved: {better(state)}, V = {better.value(state):.4f}")
    print("With epsilon = 0.1, W takes a and b with the chances", td.mdp.epsilon_greedy(mdp, better, 0.1)[0])
