"""What the methods hand back to the public solvers."""

from typing import NamedTuple

from trackdown.core.arrays import Floats, Ints


class Answer(NamedTuple):
    """Values to maximise, the pair chosen in each state, a bound on the values' error, and the iterations.

    Some methods also bound each state's error on its own, in `errors`.
    """

    values: Floats
    choice: Ints
    bound: float
    iterations: int
    errors: Floats | None = None
