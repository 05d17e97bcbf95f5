"""Markov games of two players who move in turn, seen from the first player's side, by value iteration.

    U(s) = r(s) + discount * max over moves of  (what the opponent makes of U among the positions that it can reach)

That is the mean for the uniform opponent, the least for the minimiser, and the harmonic mean for the inverse one.

Source: Shapley, "Stochastic games" (1953), for the minimiser.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from trackdown.core.arrays import Floats, frozen
from trackdown.core.display.dot import digraph
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError, UnboundedError
from trackdown.core.labels import Labels
from trackdown.mdp.builders.rules import from_rules
from trackdown.mdp.model.policies import ValuesLike, value_array
from trackdown.mdp.model.process import MDP, Action, State
from trackdown.mdp.solvers import howard, infinite
from trackdown.mdp.solvers.solution import Solution
from trackdown.mdp.solvers.tolerance import Tolerance

Moves: TypeAlias = Callable[[State], Mapping[Hashable, Hashable]]
Opponent: TypeAlias = Literal["uniform", "minimiser", "inverse"] | Callable[[State], Action | Mapping[Action, float]]


@dataclass(frozen=True, eq=False, repr=False)
class GameSolution(Solution):
    """A solution against an opponent who reacts to the values."""

    _scores: Floats

    @cached_property
    def q(self) -> Floats:
        """The value of each move, shape (states, moves)."""
        return frozen(self.mdp._by_action(self._scores, np.nan))


class Turn(NamedTuple):
    """One move of the first player, with the replies to it.

    Attributes
    ----------
    state, move
        The position before it, and its name.
    position
        Where it leads.
    replies
        The opponent's `{move: next state}` there. It is empty if the move ends the game.
    """

    state: State
    move: Action
    position: State
    replies: Mapping[Hashable, Hashable]


class MarkovGame:
    """A game of two players who move in turn, seen from the first player's side.

    The states are the positions where the first player is to move, and those where the game is over.

    An opponent is one of:

    - "uniform": each position that it can reach is equally likely;
    - "minimiser": it picks the position of least utility;
    - "inverse": it picks a position with probability in inverse proportion to its utility, which must be positive;
    - a function from the position to its move, or to a mapping of moves to probabilities.

    Parameters
    ----------
    start
        The position from which the first player moves first.
    moves, replies
        From a position to `{move: next position}`, for the first player and for the opponent. The game is over
        where the player to move has none.
    reward
        From a position to what the first player gets there. Where the game is over, it is the whole utility.
    over
        From a position to whether the game is over, although there are moves.
    discount
        For one move with its reply.
    """

    def __init__(
        self,
        start: Hashable,
        moves: Moves,
        replies: Moves,
        reward: Callable[[State], float],
        *,
        over: Callable[[State], bool] = lambda _: False,
        discount: float = 1.0,
    ) -> None:
        self._start = start
        self._moves = moves
        self._replies = replies
        self._reward = reward
        self._over = over
        self._discount = discount
        self._uniform = self._model(self._evenly, ())

    @property
    def uniform(self) -> MDP:
        """The MDP of playing the uniform opponent."""
        return self._uniform

    @property
    def states(self) -> Labels:
        """The positions, in the order of all arrays of values."""
        return self._uniform.states

    def _model(self, answer: Callable[[Any, Mapping[Hashable, Hashable]], Any], states: Any) -> MDP:
        def step(position: Any, move: Hashable) -> Any:
            after = self._moves(position)[move]
            if self._over(after):
                return {after: 1}
            if replies := self._replies(after):
                return answer(after, replies)
            if self._moves(after):
                raise InputError(
                    f"the opponent has no move in {after!r}; give it one that passes, or end the game there"
                )
            return {after: 1}

        return from_rules(
            {self._start: 1}, self._moves, step, discount=self._discount, state_reward=self._reward,
            terminal=self._over, states=states,
        )  # fmt: skip

    @staticmethod
    def _evenly(position: Any, replies: Mapping[Hashable, Hashable]) -> dict[Hashable, float]:
        return dict.fromkeys(replies.values(), 1 / len(set(replies.values())))

    def against(self, opponent: Opponent) -> MDP:
        """The game as an MDP, in which the opponent is part of the world.

        Parameters
        ----------
        opponent
            "uniform", or a function.

        Returns
        -------
        MDP
            Over the same `states`.
        """
        if opponent == "uniform":
            return self.uniform
        if opponent in ("minimiser", "inverse"):
            raise InputError(f"only 'uniform' or a fixed policy makes the game an MDP, and {opponent!r} is neither")
        if not callable(opponent):
            raise InputError(f"unknown opponent {opponent!r}; give 'uniform', 'minimiser', 'inverse' or a function")

        def answer(position: Any, replies: Mapping[Hashable, Hashable]) -> list[tuple[Hashable, float]]:
            choice = opponent(position)
            probabilities = dict(choice.items()) if hasattr(choice, "items") else {choice: 1}
            if illegal := [move for move in probabilities if move not in replies]:
                raise InputError(f"the opponent's move {illegal[0]!r} is not legal in {position!r}")
            return [(replies[move], probability) for move, probability in probabilities.items()]

        return self._model(answer, self.states)

    def sweeps(self, opponent: Opponent, initial: ValuesLike = 0.0) -> Iterator[Floats]:
        """The utilities after each simultaneous sweep of value iteration, without end.

        Parameters
        ----------
        opponent
            Any of those that the class lists.
        initial : float or (states,)
            The utilities to start from.

        Yields
        ------
        (states,)
            In the order of `states`.
        """
        model = self.uniform if opponent in ("minimiser", "inverse") else self.against(opponent)
        values = value_array(model, initial)
        while True:
            scores = self._scores(model, opponent, values)
            yield (values := scores[model._pairs.best(scores)])

    def _scores(self, model: MDP, opponent: Opponent, values: Floats) -> Floats:
        pairs = model._pairs
        if opponent == "minimiser":
            ahead = pairs.least(values)
        elif opponent == "inverse":
            if not (reached := values[pairs.matrix.indices]).min(initial=1) > 0:
                state = self.states.describe(int(pairs.matrix.indices[reached.argmin()]))
                raise InputError(f"the 'inverse' opponent needs positive utilities, and {state} has {reached.min():g}")
            # Probabilities c / U make the mean utility the harmonic mean.
            ahead = pairs.expect(1 / np.where(values > 0, values, 1))
            ahead = np.divide(1, ahead, out=ahead, where=ahead > 0)
        else:
            ahead = pairs.expect(values)
        return pairs.rewards + model.discount * ahead

    def solve(self, opponent: Opponent, *, tolerance: float | None = None, max_iterations: int = 10_000) -> Solution:
        """The first player's utilities and best moves.

        Against the minimiser and "inverse" they are the limit of `sweeps`, from 0 and from the least final
        reward in turn; so that is what endless play is worth.

        Parameters
        ----------
        opponent
            Any of those that the class lists.
        tolerance, max_iterations
            As for `trackdown.mdp.solve`.

        Returns
        -------
        Solution
            No utility is further than its `error_bound` from the true one.
        """
        if opponent not in ("minimiser", "inverse"):
            return infinite.solve(self.against(opponent), tolerance=tolerance, max_iterations=max_iterations)
        precision = Tolerance.of(tolerance, max_iterations)
        model, pairs = self.uniform, self.uniform._pairs
        own = pairs.rewards[pairs.firsts[:-1]]
        least_final = own[model.terminal].min() if model.terminal.any() else 1.0
        endless = 0.0 if opponent == "minimiser" else least_final
        # Without a discount, a finite value against the minimiser is a sum of rewards along one path.
        ceiling = 2 * len(own) * np.abs(own).max() if model.discount == 1 and opponent == "minimiser" else np.inf
        values = np.where(model.terminal, own, endless)
        bound = np.inf
        choice = pairs.firsts[:-1]
        for done in range(1, max_iterations + 1):
            scores = self._scores(model, opponent, values)
            best = pairs.best(scores)
            # A move is kept until another is strictly better, so a won game is won by the quickest way.
            choice = np.where(scores[best] > scores[choice], best, choice)
            change = np.abs(howard.representable(scores[best]) - values).max()
            values = scores[best]
            if np.abs(values).max() > ceiling:
                raise UnboundedError(f"the value of {self.states.describe(int(np.abs(values).argmax()))} is unbounded")
            if change > precision.aim and done < max_iterations:
                continue
            bound = self._bound(opponent, values, change, precision.aim, done)
            if bound <= precision.aim or change == 0:
                break
        converged = precision.is_met(bound, values, done == max_iterations)
        policy = model._pair_actions[choice]
        return GameSolution(model, frozen(values), frozen(policy), float(bound), converged, done, scores)

    def _bound(self, opponent: Opponent, values: Floats, change: float, tolerance: float, done: int) -> float:
        """How far the limit can be from `values`, which the last of `done` sweeps moved by `change`."""
        discount = self.uniform.discount
        rounding = self.uniform._pairs.rounding(float(np.abs(values).max()) + change)
        if opponent == "minimiser" and discount < 1:
            return (discount * change + rounding) / (1 - discount)
        drift = rounding * (done if discount == 1 else max(done, 1 / (1 - discount)))
        if change == 0:
            return drift
        # The test costs as much as all sweeps so far, so it is made only when their number has doubled.
        trapped = done.bit_count() == 1 and self._traps(opponent, values, tolerance / 2, done)
        return tolerance / 2 + drift if trapped else np.inf

    def _traps(self, opponent: Opponent, values: Floats, width: float, sweeps: int) -> bool:
        """Sweeps are monotone. So if they bring both corners of a box back inside, its content never leaves."""
        floor = np.maximum(values - width, values / 2) if opponent == "inverse" else values - width
        lower, upper = (next(islice(self.sweeps(opponent, corner), sweeps, None)) for corner in (floor, values + width))
        return bool((lower >= floor).all() and (upper <= values + width).all())

    def turns(self) -> list[Turn]:
        """Every move of the first player, in the order of `states`. `trackdown.plot.game_graph` draws them."""
        turns = []
        for state, is_over in zip(self.states, self.uniform.terminal, strict=True):
            for move, position in () if is_over else self._moves(state).items():
                turns.append(Turn(state, move, position, {} if self._over(position) else self._replies(position)))
        return turns

    def to_dot(self) -> str:
        """The state graph for Graphviz. An arrow is one move with its reply; double outlines end the game."""
        model = self.uniform
        matrix = model._pairs.matrix.tocoo()
        nodes = zip(range(len(self.states)), self.states, model.terminal, strict=True)
        moves = [model.actions[action] for action in model._pair_actions[matrix.row]]
        return digraph(nodes, zip(model._pairs.owners[matrix.row], matrix.col, moves, strict=True))

    def __repr__(self) -> str:
        return f"MarkovGame({counted(len(self.states), 'state')})"
