"""The exceptions that trackdown raises on purpose."""


class TrackdownError(Exception):
    """A failure whose message is written for the user."""


class InputError(TrackdownError, ValueError):
    """A model, argument or file is not valid. The message names the cause."""


class ImpossibleEvidenceError(InputError):
    """The observations have probability zero, from `step` of `sequence` on. Both count from 0."""

    def __init__(self, step: int, sequence: int | None = None) -> None:
        super().__init__(step, sequence)
        self.step = step
        self.sequence = sequence

    def __str__(self) -> str:
        place = f"step {self.step}" + ("" if self.sequence is None else f" of sequence {self.sequence}")
        return f"the observation at {place} is impossible: no state that can be reached by then emits it"


class UnboundedError(InputError):
    """Rewards or costs add up without end, so there is no finite value."""


class ConvergenceWarning(RuntimeWarning):
    """A solver ran out of budget before it reached its tolerance. Its result says how far it got."""
