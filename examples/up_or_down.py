"""Long term or short term: +50 and then 100 cells of -1, or -50 and then 100 cells of +1?"""

import sympy

import trackdown as td


def world(unit_cells=100):
    def step(state, action):
        return {(action, 0) if state == "start" else (state[0], state[1] + 1): 1}

    def reward(state):
        return 0 if state == "start" else {"up": 1, "down": -1}[state[0]] * (-1 if state[1] else 50)

    def actions(state):
        return ["up", "down"] if state == "start" else ["right"] if state[1] < unit_cells else []

    return td.mdp.from_rules("start", actions, step, state_reward=reward)


if __name__ == "__main__":
    mdp = world()
    for action in "up", "down":
        utility = td.mdp.symbolic_values(mdp, {"start": action})["start"]
        lowest = sympy.Poly(utility).all_coeffs()[::-1][1:4]
        print(f"U({action}) has the coefficients {lowest} and so on, from gamma to gamma^{sympy.degree(utility)}")
    for regime in td.mdp.discount_regimes(mdp):
        print(f"{mdp.actions[regime.policy[0]]} for discounts from {regime.low:.9f} to {regime.high:.9f}")
