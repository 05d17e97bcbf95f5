"""Markov decision processes and games: exact when small, fast when large, always with a bound."""

from trackdown.mdp.analysis.discounts import discount_regimes
from trackdown.mdp.analysis.exact import ExactSolution, solve_exact
from trackdown.mdp.analysis.sensitivity import Regime, regimes
from trackdown.mdp.analysis.symbolic import symbolic_values
from trackdown.mdp.builders.absorbing import never_ending
from trackdown.mdp.builders.grids import from_grid
from trackdown.mdp.builders.rows import from_rows
from trackdown.mdp.builders.rules import END, from_outcomes, from_rules
from trackdown.mdp.builders.toy_text import from_gymnasium
from trackdown.mdp.learning.episodes import Episodes
from trackdown.mdp.learning.estimates import Estimates, Learned
from trackdown.mdp.learning.monte_carlo import monte_carlo, monte_carlo_control
from trackdown.mdp.learning.simulation import simulate
from trackdown.mdp.learning.temporal_difference import q_learning, td_zero
from trackdown.mdp.model.policies import PolicyLike, ValuesLike
from trackdown.mdp.model.process import MDP, Action, State, Step
from trackdown.mdp.solvers.average import AverageSolution, solve_average
from trackdown.mdp.solvers.finite import FiniteSolution, solve_finite
from trackdown.mdp.solvers.games import GameSolution, MarkovGame, Turn
from trackdown.mdp.solvers.infinite import evaluate, policy_iteration, solve, value_iteration
from trackdown.mdp.solvers.operators import (
    action_values,
    bellman,
    bellman_q,
    epsilon_greedy,
    greedy,
    state_values,
    sweeps,
)
from trackdown.mdp.solvers.reachability import ReachSolution, reach_cost, reach_probability
from trackdown.mdp.solvers.solution import Solution

__all__ = [
    "END",
    "MDP",
    "Action",
    "AverageSolution",
    "Episodes",
    "Estimates",
    "ExactSolution",
    "FiniteSolution",
    "GameSolution",
    "Learned",
    "MarkovGame",
    "PolicyLike",
    "ReachSolution",
    "Regime",
    "Solution",
    "State",
    "Step",
    "Turn",
    "ValuesLike",
    "action_values",
    "bellman",
    "bellman_q",
    "discount_regimes",
    "epsilon_greedy",
    "evaluate",
    "from_grid",
    "from_gymnasium",
    "from_outcomes",
    "from_rows",
    "from_rules",
    "greedy",
    "monte_carlo",
    "monte_carlo_control",
    "never_ending",
    "policy_iteration",
    "q_learning",
    "reach_cost",
    "reach_probability",
    "regimes",
    "simulate",
    "solve",
    "solve_average",
    "solve_exact",
    "solve_finite",
    "state_values",
    "sweeps",
    "symbolic_values",
    "td_zero",
    "value_iteration",
]
