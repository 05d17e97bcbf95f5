"""From a user's observations and options to a `Problem`, and to the method that suits it."""

from collections.abc import Hashable, Iterable
from math import inf
from typing import Any, Literal, TypeAlias, cast

from numpy.typing import ArrayLike

from trackdown.core.errors import InputError
from trackdown.hmm.emissions.law import Law
from trackdown.hmm.learning.baum_welch import BaumWelch
from trackdown.hmm.learning.design import Design
from trackdown.hmm.learning.direct import Direct
from trackdown.hmm.learning.labels import cleaned, indices_of, labels_by_step
from trackdown.hmm.learning.objective import has_gradient
from trackdown.hmm.learning.problem import Model, Problem, frozen_parameters, is_varying
from trackdown.hmm.learning.relay import Relay
from trackdown.hmm.reading.containers import is_collection
from trackdown.hmm.reading.rows import By, Rows, Table, split
from trackdown.hmm.regression.covariates import column_of
from trackdown.hmm.regression.model import RegressionHMM
from trackdown.hmm.regression.parts import parts_of
from trackdown.hmm.regression.reading import keep_factors, observed, table_of

Method: TypeAlias = Literal["auto", "em", "direct"]
# A column's name, a state for each row, or a list of those for each sequence.
StateLabels: TypeAlias = Hashable | Iterable[object]

_MOST_STATIONARY = 2000  # States, since each step of the climb inverts a dense matrix.


class Data:
    """A user's observations. They are read as a `table` only where some option names its columns, or if `as_table`.

    Then `observations` are just the observed `columns`, with the sequences end to end. Those are the `named` ones, or
    else all that no option names.
    """

    def __init__(
        self,
        given: tuple[Any, ArrayLike | None, By],
        design: Design,
        labels: StateLabels,
        named: Iterable[Hashable] | None,
        *,
        as_table: bool,
    ) -> None:
        self.observations, self.lengths, self._by = given
        self._labels, self._labels_are_named = labels, labels is not None and not is_collection(labels)
        self.table: Table | None = None
        self.columns: tuple[Hashable, ...] = ()
        if not (as_table or design.regresses or self._labels_are_named):
            return
        self.table = table = table_of(*given)
        keep_factors(table, given[0], design.all_covariates)
        taken = [*design.all_covariates, *([labels] if self._labels_are_named else [])]
        self.columns = tuple(named or (name for name in table.columns or () if name not in taken))
        if table.columns is not None and not self.columns:
            raise InputError("the table has no column to observe, besides its covariates and labels")
        self.observations, self.lengths, self._by = observed(table, self.columns), table.rows.lengths, None

    @property
    def unread(self) -> Any:
        """`observations`, without any column of ids."""
        return split(self.observations, self.lengths, self._by)[0]

    def labels(self, rows: Rows) -> list[Hashable] | None:
        """The label of each step, if there are any."""
        if self.table is not None and self._labels_are_named:
            return cleaned(column_of(self.table, cast("Hashable", self._labels)).tolist())
        return None if self._labels is None else labels_by_step(self._labels, rows)

    def problem(self, model: Model, frozen: Iterable[str] | str, *, stationary: bool, prior: float) -> Problem:
        """That of fitting `model`, whose form is final, to these observations."""
        checked_weight(prior, "prior")
        kept, terms = frozen_parameters(model, frozen), None
        if isinstance(model, RegressionHMM):
            assert self.table is not None
            prepared, rows, terms = model._prepare(self.table), self.table.rows, model._terms(self.table)
            stationary = model.is_stationary
        else:
            prepared, rows = model._read_rows(self.for_emission(model), self.lengths, self._by)
        if stationary:
            _check_has_one_stationary_distribution(model)
        labels = self.labels(rows if self.table is None else self.table.rows)
        known = None if labels is None else indices_of(labels, model.states)
        # The standard errors come later, when the user's own array may have changed.
        prepared = prepared.copy()
        return Problem(model, prepared, rows.bounds, len(prepared), terms, known, kept, stationary, prior)

    def for_emission(self, model: Model) -> Any:
        """`observations`, with a single column under its name if the emission knows it by that."""
        is_bare = len(self.columns) == 1 and model.emission._column_labels()
        return {self.columns[0]: self.observations} if is_bare else self.observations


def chosen(problem: Problem, method: Method, pseudocount: float) -> BaumWelch | Direct:
    """The `method`, or the one that suits the problem."""
    if method not in ("auto", "em", "direct"):
        raise InputError(f"method must be 'auto', 'em' or 'direct', not {method!r}")
    checked_weight(pseudocount, "pseudocount")
    needs = {
        "covariates or autoregression": isinstance(problem.first, RegressionHMM),
        "a stationary start": problem.stationary,
        "a prior": problem.prior > 0,
    }
    need = next((name for name, is_needed in needs.items() if is_needed), None)
    if method == "em" and need:
        raise InputError(f"EM cannot fit {need}; leave out `method`")
    if need or method == "direct":
        why = f"which {need} takes" if need else "which method='direct' asks for"
        if pseudocount:
            raise InputError(f"direct maximum likelihood, {why}, has no pseudocount; pass `prior` in its place")
        if not has_gradient(problem):
            raise InputError(f"direct maximum likelihood, {why}, needs gradients; write the family as a Law")
        return Direct(problem)
    has_laws = any(isinstance(part, Law) for part in parts_of(problem.first.emission).values())
    if method == "auto" and has_laws and not pseudocount and has_gradient(problem):
        return Relay(problem, pseudocount)
    return BaumWelch(problem, pseudocount)


def checked_weight(weight: float, name: str) -> float:
    """That of a prior, or a pseudocount."""
    if not 0 <= weight < inf:
        raise InputError(f"{name} must be 0 or more, not {weight}")
    return weight


def _check_has_one_stationary_distribution(model: Model) -> None:
    from scipy.sparse.csgraph import connected_components

    if is_varying(model) or model.n_states > _MOST_STATIONARY:
        raise InputError(f"a stationary start needs one transition matrix, of at most {_MOST_STATIONARY} states")
    matrix: Any = model.transition
    if matrix.min() > 0:
        return
    count, classes = connected_components(matrix > 0, connection="strong")
    sources, targets = (classes[states] for states in matrix.nonzero())
    if count - len(set(sources[sources != targets])) > 1:
        raise InputError("the chain has parts that never meet, and so no one stationary start; leave that option out")
