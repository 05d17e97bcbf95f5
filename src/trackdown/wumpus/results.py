"""What an evaluation finds."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from trackdown.core.display.notebook import Tabular, frame
from trackdown.core.numerics.estimates import Estimate
from trackdown.pomdp import Bound
from trackdown.wumpus.coaching.blunders import Blunder
from trackdown.wumpus.coaching.grades import Step

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Evaluation(Tabular):
    """How a policy did.

    Attributes
    ----------
    capture_rate
        The share of runs that caught the Wumpus.
    expected_rate
        The same rate in the long run, with most of the luck taken out: from the exact probability of each chosen
        portal, and with the best policy's martingale as a control variate.
    upper_bound
        What no policy's true mean score exceeds. It does not depend on these runs.
    score, expected_score
        As the two rates, less what waiting cost. Where the cave's `waiting_cost` is 0, they are those rates. Where it
        is not, only `expected_score` has the control variate.
    """

    capture_rate: Estimate
    expected_rate: Estimate
    upper_bound: Bound
    score: Estimate
    expected_score: Estimate
    waiting_cost: float

    @property
    def gap(self) -> float:
        """The most that trackdown's best policy loses against the optimum, with 99% confidence."""
        return self.upper_bound.gap

    def to_frame(self) -> "DataFrame":
        """Each estimate with its 95% interval, and the bound. Scores are there if waiting costs something."""
        estimates = {name: value for name, value in vars(self).items() if isinstance(value, Estimate)}
        estimates = {name: value for name, value in estimates.items() if self.waiting_cost or "score" not in name}
        rates = estimates.values()
        columns = {
            "value": [*(rate.mean for rate in rates), self.upper_bound.value],
            "low": [*(rate.interval[0] for rate in rates), np.nan],
            "high": [*(rate.interval[1] for rate in rates), np.nan],
        }
        return frame(columns, [*estimates, "upper_bound"], "figure")


@dataclass(frozen=True)
class AgentEvaluation(Evaluation):
    """How a user's agent did, and where it lost against the best policy.

    Attributes
    ----------
    best_capture_rate, best_score
        The share of the same runs that the best policy won, and its mean score in them.
    square_loss, moment_loss
        What a run lost, on average, by the portal's square and by its moment. With `expected_score` they add up
        to about the optimum.
    points
        What `expected_score` earns, or None if this cave has no points table.
    steps
        Each step of that table, with the probability that 1,000 runs reach it.
    blunders
        The five costliest decisions, the worst first.
    """

    best_capture_rate: Estimate
    best_score: Estimate
    square_loss: Estimate
    moment_loss: Estimate
    points: float | None
    steps: tuple[Step, ...]
    blunders: tuple[Blunder, ...]

    @property
    def next_step(self) -> Step | None:
        """The first of `steps` that gives more than `points`."""
        return next((step for step in self.steps if step.points > (self.points or 0)), None)

    def __repr__(self) -> str:
        losses = f"square_loss={self.square_loss.mean:.4f}, moment_loss={self.moment_loss.mean:.4f}"
        name = "expected_score" if self.waiting_cost else "expected_rate"
        return f"AgentEvaluation({name}={self.expected_score.mean:.4f}, {losses}, points={self.points})"
