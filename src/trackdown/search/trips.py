"""What a search, or an agent's journey, comes to."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Floats
from trackdown.core.display.notebook import Tabular, frame
from trackdown.core.errors import InputError
from trackdown.search._layout.edges import Edges, Node
from trackdown.search.spaces.space import NodeName, Space

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Trip(Tabular):
    """One journey from the start to the goal.

    Attributes
    ----------
    found : bool
        Whether it reached the goal. If not, there is no path from where it ended.
    cost : float
        The sum of the steps' costs; infinite if there is no path.
    moves, expansions : int
        The steps taken, with any that TBA* spent waiting; and the nodes expanded on the way.
    most_expansions : int
        The most expansions for one move.
    most_work, busiest_move : int
        The most nodes that one move expanded and learned on, and which move that was, from 0.
    learned : int
        How many times a heuristic value was raised.
    """

    found: bool
    cost: float
    moves: int
    expansions: int
    most_expansions: int
    most_work: int
    busiest_move: int
    learned: int
    _space: Space
    _nodes: Array | None
    _cell_costs: Floats | None = None

    def __init__(
        self,
        found: bool,
        cost: float,
        moves: int,
        expansions: int,
        most_expansions: int,
        most_work: int,
        busiest_move: int,
        learned: int,
        _space: Space,
        _nodes: Array | None,
        _cell_costs: Floats | None = None,
    ) -> None:
        if _cell_costs is None and _nodes is not None:
            _cell_costs = _space._cell_costs(_nodes)  # The map may change after the trip.
        # All at once: a frozen dataclass's own way takes as long as a short search.
        vars(self).update(
            found=found, cost=cost, moves=moves, expansions=expansions, most_expansions=most_expansions,
            most_work=most_work, busiest_move=busiest_move, learned=learned,
            _space=_space, _nodes=_nodes, _cell_costs=_cell_costs,
        )  # fmt: skip

    @cached_property
    def path(self) -> list[NodeName]:
        """The nodes visited, with the start and the goal; empty if it was clear at the start that there is no path."""
        return self._space._names(self._kept_nodes())

    def to_frame(self) -> "DataFrame":
        """The path as a table.

        Returns
        -------
        pandas.DataFrame
            A row for the start and for each move: its `node`, or `x` and `y` on a map; the `step_cost`; and the
            `cost` so far.
        """
        nodes = self._kept_nodes()
        costs = self._space._step_costs(nodes, self._cell_costs)
        columns = self._space._columns(nodes) | {"step_cost": costs, "cost": costs.cumsum()}
        return frame(columns, range(len(nodes)), "move")

    def _kept_nodes(self) -> Array:
        if self._nodes is None:
            raise InputError("this trip was run with keep_path=False")
        return self._nodes

    def _repr_html_(self) -> str | None:
        return None if self._nodes is None else super()._repr_html_()

    def __repr__(self) -> str:
        figures = f"cost={self.cost:.6g}, moves={self.moves}, expansions={self.expansions}"
        return f"Trip({figures if self.found else 'no path'})"


def no_path(space: Space) -> Trip:
    """The trip between two nodes that are not connected."""
    return Trip(False, np.inf, 0, 0, 0, 0, 0, 0, space, np.empty(0, Node))


class Walk(NamedTuple):
    """An agent's path so far, in pieces; and what those cells cost, from when the map first had costs."""

    nodes: list[Array]
    cell_costs: list[Floats]

    def joined(self, edges: Edges, *, has_waits: bool) -> tuple[Array, Floats | None]:
        """Both as one array, without the moves that were spent standing still."""
        nodes, costs = np.concatenate(self.nodes), None
        if edges.has_costs:
            costs = np.concatenate([np.ones(len(nodes) - sum(map(len, self.cell_costs))), *self.cell_costs])
        if has_waits:
            moved = np.append(True, nodes[1:] != nodes[:-1])
            return nodes[moved], None if costs is None else costs[moved]
        return nodes, costs
