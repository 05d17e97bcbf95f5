"""The interface between a sensor and the inference engine."""

from abc import ABC, abstractmethod
from collections.abc import Set
from typing import Any, NamedTuple, TypeVar

import numpy as np

from trackdown.core.arrays import Array, Bools, Floats, Ints, Matrix, kernel_array
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.running.interrupts import paced
from trackdown.hmm.emissions.evidence import Evidence
from trackdown.hmm.reading.indices import checked_indices

_Class = TypeVar("_Class", bound=type)
BUILT_IN: set[type] = set()


class Emission(ABC):
    """The law of an observation in each of `n_states` states.

    For a sensor of your own, set `n_states` and write `log_likelihoods`. The other methods unlock more.
    """

    n_states: int

    @abstractmethod
    def log_likelihoods(self, observations: Array) -> Floats:
        """``log p(observations[t] | state)`` as a (steps, states) array; all 0 where one is missing."""

    def prepare(self, observations: Any) -> Array:
        """Check a user's observations, and return the array, a row a step, that the other methods take."""
        try:
            steps = np.asarray(observations)
        except ValueError:
            raise InputError("the steps differ in shape; join several sequences, and pass `lengths`") from None
        if not steps.ndim:
            raise InputError(f"observations must be a sequence of steps, not a {type(observations).__name__}")
        return steps

    def observed(self, observations: Array) -> Bools:
        """Which steps are not missing."""
        tables = (logs_of(self, observations[span]) for span in paced(len(observations), 2**19 // self.n_states))
        return np.concatenate([np.count_nonzero(table, axis=1)[rows] > 0 for table, rows, _ in tables])

    def state_labels(self) -> list[Labels]:
        """The labels that the parameters gave their states, if they had any."""
        return []

    def over(self, states: Labels) -> "Emission":
        """This emission for a model with these `states`: in their order, if its own have labels."""
        return self

    def log_table(self, observations: Array) -> tuple[Floats, Ints]:
        """Checked log-likelihoods as a table, and each step's row in it."""
        logs = kernel_array(self.log_likelihoods(observations))
        if logs.shape != (len(observations), self.n_states):
            raise InputError(f"log-likelihoods must have shape {(len(observations), self.n_states)}, not {logs.shape}")
        if not logs.flat[logs.argmax()] < np.inf:
            raise InputError(f"a log-likelihood is {logs.max()}; each must be finite, or -inf")
        return logs, np.arange(len(logs))

    def scaled_logs(self, observations: Array) -> tuple[Floats, Ints, Floats | None]:
        """`log_table`, and any terms taken out of each step because they would round away the states' differences."""
        return *self.log_table(observations), None

    def evidence(self, observations: Array) -> Evidence:
        """The likelihoods in the engine's form. Override it where they can be had without logarithms."""
        logs, rows, log_scales = logs_of(self, observations)
        evidence = Evidence.from_logs(logs, rows)
        if log_scales is None or evidence.log_scales is None:
            return evidence
        return evidence._replace(log_scales=log_scales + evidence.log_scales)

    def sample(self, states: Ints, rng: np.random.Generator) -> Array:
        """One observation from each of `states`."""
        raise InputError(f"{type(self).__name__} emissions cannot be sampled")

    def expected(self, beliefs: Floats) -> Any:
        """What is to be observed under each of (n, states) beliefs."""
        raise InputError(f"{type(self).__name__} emissions cannot be forecast")

    def table(self) -> Matrix | None:
        """The chance of every distinct observation, (states, observations); None if they cannot be listed."""
        return None


class Family(Emission):
    """An emission with parameters, which can be fitted and saved."""

    @abstractmethod
    def arguments(self) -> dict[str, Any]:
        """The keyword arguments that build this emission again."""

    @abstractmethod
    def free_parameters(self) -> dict[str, int]:
        """How many free numbers there are in each parameter, by name."""

    @abstractmethod
    def statistics(self, observations: Array, posteriors: Floats) -> Array:
        """Sufficient statistics, given each step's posterior. Those of several batches add up."""

    @abstractmethod
    def updated(self, statistics: Array, frozen: Set[str], pseudocount: float) -> "Family":
        """The likeliest parameters for the statistics. A state that was never visited keeps its own."""

    def named_after(self, observations: Any) -> "Family":
        """With the names of the columns of a user's observations, if it has none of its own."""
        return self

    def floored(self, observations: Array) -> "Family":
        """With the limits that prepared observations set to `updated`, and to what that returns."""
        return self

    def widened(self) -> "Family":
        """With a higher floor for any state that `updated` has shrunk onto one value; itself if there is none."""
        return self

    def unfitted(self) -> list[str]:
        """The names of parts that are no families."""
        return []


def updated(family: Family, statistics: Array, frozen: Set[str], pseudocount: float) -> Family:
    """``family.updated``, unless that is inherited and would put the parent's law in the family's place."""
    better = family.updated(statistics, frozen, pseudocount)
    if type(better) in BUILT_IN and type(better) is not type(family):
        raise InputError(f"{type(family).__name__} cannot be fitted without an `updated` of its own; or freeze it")
    return better


def checked_posteriors(posteriors: Floats, steps: int, n_states: int) -> Floats:
    """`posteriors` for a kernel."""
    if np.shape(posteriors) != (steps, n_states):
        raise InputError(f"posteriors must have shape {(steps, n_states)}, not {np.shape(posteriors)}")
    return kernel_array(posteriors)


def evidence_of(emission: Emission, observations: Array) -> Evidence:
    """``emission.evidence``, fit for the kernels even where a user has written it."""
    evidence = emission.evidence(observations)
    if type(emission) in BUILT_IN:
        return evidence
    table, rows, log_scales = evidence
    if log_scales is not None and np.shape(log_scales) != (len(observations),):
        raise InputError(f"{type(emission).__name__} must give one log-scale for each of {len(observations)} steps")
    return Evidence(*_checked(emission, table, rows, len(observations)), log_scales)


def logs_of(emission: Emission, observations: Array) -> tuple[Floats, Ints, Floats | None]:
    """``emission.scaled_logs``, fit for the kernels even where a user has written it."""
    if type(emission) in BUILT_IN:
        return emission.scaled_logs(observations)
    table, rows, log_scales = emission.scaled_logs(observations)
    return *_checked(emission, table, rows, len(observations)), log_scales


def _checked(emission: Emission, table: Floats, rows: Ints, steps: int) -> tuple[Floats, Ints]:
    table = kernel_array(table)
    if table.shape[1:] != (emission.n_states,) or np.shape(rows) != (steps,):
        raise InputError(
            f"{type(emission).__name__} must give a table with {emission.n_states} columns, and a row of it for each "
            f"of {steps} steps, but gave the shapes {table.shape} and {np.shape(rows)}"
        )
    return table, checked_indices(rows, len(table), "the steps' rows")


def built_in(family: _Class) -> _Class:
    """Mark a class whose tables need no checking. Its subclasses do not inherit that."""
    BUILT_IN.add(family)
    return family


def bundle(statistics: list[Array]) -> Array:
    """Statistics of several shapes as one array of objects, which adds up part by part."""
    return np.fromiter(statistics, object, len(statistics))


class Moments(NamedTuple):
    """The mean and variance of an observation under each belief."""

    mean: Floats
    variance: Floats

    @classmethod
    def of_mixture(cls, beliefs: Floats, means: Floats, variances: Floats) -> "Moments":
        """From each state's own mean and variance."""
        mean = beliefs @ means
        # About each belief's own mean, or a far state that has no weight would round the others' spread away.
        between = [belief @ (means - centre) ** 2 for belief, centre in zip(beliefs, mean, strict=True)]
        return cls(mean, beliefs @ variances + between)
