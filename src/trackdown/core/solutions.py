"""What every solver's answer offers, and what counts as a policy."""

from typing import TYPE_CHECKING, Any, Protocol, TypeVar, runtime_checkable

if TYPE_CHECKING:
    from pandas import DataFrame

_Situation_contra = TypeVar("_Situation_contra", contravariant=True)


class PolicyFunction(Protocol[_Situation_contra]):
    """Anything that can be called with a state, or with a belief, and returns an action by name."""

    def __call__(self, situation: _Situation_contra, /) -> Any: ...


@runtime_checkable
class SolutionLike(Protocol):
    """The contract of every solver's answer. It is frozen, and can be called as its policy.

    A solver whose answer has not `converged` also gives a `ConvergenceWarning` that says why.
    """

    @property
    def lower(self) -> float:
        """The start's optimal value, or cost, is at least this."""

    @property
    def upper(self) -> float:
        """The start's optimal value, or cost, is at most this."""

    @property
    def converged(self) -> bool:
        """Whether the answer is as precise as was asked for."""

    def __call__(self, *situation: Any) -> Any:
        """The action for a state or a belief. Where time matters, the step or the chances left follow."""

    def to_frame(self) -> "DataFrame":
        """The answer as a table, with the model's labels."""
