"""MDPs as linear programs. Transitions are dense (actions, states, states), and rewards (states, actions)."""

import numpy as np
from scipy.optimize import linprog

TIGHT = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}


def optimal_values(transitions, rewards, discount, floor=None):
    """The least V with V >= r + discount P V; None if there is none."""
    n = len(rewards)
    rows = np.vstack([discount * matrix - np.eye(n) for matrix in transitions])
    bounds = [(None, None)] * n if floor is None else [(low, None) for low in floor]
    return linprog(np.ones(n), rows, -rewards.T.ravel(), bounds=bounds, options=TIGHT).x


def optimal_gains(transitions, rewards):
    """The least g with g >= P g and g + h >= r + P h."""
    n, eye = len(rewards), np.eye(len(rewards))
    rows = np.vstack(
        [np.hstack([m - eye, 0 * eye]) for m in transitions] + [np.hstack([-eye, m - eye]) for m in transitions]
    )
    limits = np.concatenate([np.zeros(rewards.size), -rewards.T.ravel()])
    return linprog(np.repeat([1, 0], n), rows, limits, bounds=(None, None), options=TIGHT).x[:n]
