"""How the Wumpus moves, and how loud it is."""

from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, model_validator

from trackdown.wumpus.cave_files import between

MAX_NOISE = 1e6
# A range of less cannot be told from a point by the noises that are drawn from it.
_NARROWEST = 1e-6


def _check_range(ends: tuple[float, ...]) -> tuple[float, ...]:
    if len(ends) != 2 or not 0 <= ends[0] <= ends[1] - _NARROWEST or ends[1] > MAX_NOISE:
        raise ValueError(f"must be [low, high], with low below high, and both from 0 to {MAX_NOISE:,.0f}")
    return ends


_Probability = Annotated[float, between(0, 1, "a probability")]
_Range = Annotated[tuple[float, ...], AfterValidator(_check_range)]


class Motion(BaseModel):
    """How the Wumpus moves. Its next action depends on its last one.

    Attributes
    ----------
    stay
        The probability of staying after staying. The open sides share the rest equally.
    straight, left, right, back
        The probabilities of each direction after a move. The rest, and any move into a wall, is staying.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    stay: _Probability = 0.5
    straight: _Probability = 0.6
    left: _Probability = 0.1
    right: _Probability = 0.1
    back: _Probability = 0.0

    @property
    def moving_on(self) -> float:
        """The probability of a move after a move, where no wall is in the way."""
        return self.straight + self.left + self.right + self.back

    @model_validator(mode="after")
    def _leave_room_to_stay(self) -> Self:
        if (total := self.moving_on) > 1 + 1e-9:
            names = "straight, left, right and back" if self.back else "straight, left and right"
            raise ValueError(f"{names} add up to {total:g}, which is more than 1")
        return self


class Noise(BaseModel):
    """How loud the Wumpus is. Each step has one noise, which all microphones hear.

    Attributes
    ----------
    stay, move
        The range ``(low, high)`` on which the noise is uniform, after a stay and after a move.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    stay: _Range = (0.5, 2.0)
    move: _Range = (1.0, 10.0)

    @property
    def loudest(self) -> float:
        """The most that the noise can be."""
        return max(*self.stay, *self.move)
