"""How a target moves between the cells of a plan."""

from dataclasses import dataclass
from math import ceil, floor, hypot, log10

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Floats, Sparse
from trackdown.core.errors import InputError
from trackdown.core.reading import checks
from trackdown.tracking.sites.plan import HEADINGS, Plan

MAX_STEP = 86_400
# How often each happens, for each metre that the target could have gone at its full speed.
_TURNS, _STOPS, _STARTS, _PACE_CHANGES = 0.16, 0.02, 0.5, 0.05
_SLOW = 0.4
_TWO_PACES_UP_TO = 20_000
# The probability at each tick to vanish and turn up anywhere. It lets a track recover from what the model calls
# impossible, and keeps far cells out of the filter's slow logarithms.
_LEAP = 1e-30


@dataclass(frozen=True)
class Motion:
    """A target that rests, strolls, or goes at its full `speed` in metres a second.

    Attributes
    ----------
    step
        The seconds between a track's rows. By default, the time to cross one cell.
    heading
        Whether it tends to keep its direction. Without, it is a random walk.
    """

    speed: float = 1.0
    step: float | None = None
    heading: bool = True

    def __post_init__(self) -> None:
        checks.positive(self.speed, "speed")
        if self.step is not None and not 1e-3 <= checks.positive(self.step, "step") <= MAX_STEP:
            raise InputError(f"the step must be from 0.001 to {MAX_STEP:,} seconds, not {self.step:g}")

    def timing(self, plan: Plan) -> tuple[float, int]:
        """The step, and how many ticks it has. In a tick the target crosses at most one cell."""
        crossing = plan.cell / self.speed
        if not 1e-4 <= crossing <= MAX_STEP:
            raise InputError(
                f"check the speed and the cell: {plan.cell:g} m at {self.speed:g} m/s take {crossing:.2g} s"
            )
        unit = 10.0 ** (floor(log10(crossing)) - 1)
        step = self.step or round(max(floor(crossing / unit + 1e-9) * unit, 1e-3), 6)
        return step, ceil(step / crossing - 1e-9)

    def tables(self, plan: Plan) -> tuple[Floats, Sparse]:
        """The start, and one tick's transition. State ``mode * cells + cell``; the last state is between leaps."""
        step, ticks = self.timing(plan)
        metres, n = self.speed * step / ticks, plan.grid.n_cells
        paces = (_SLOW, 1.0) if n <= _TWO_PACES_UP_TO else ((1 + _SLOW) / 2,)
        blocks = _headed(plan, metres, paces) if self.heading else [[_wandering(plan, metres)]]
        size = len(blocks) * n
        vanish = sparse.csr_array(np.full((n, 1), _LEAP))
        anywhere = sparse.csr_array(np.full((1, n), 1 / size))
        rows = [*([*row, vanish] for row in blocks), [anywhere] * len(blocks) + [None]]
        return np.append(np.full(size, 1 / size), 0), sparse.block_array(rows, format="csr")


def _to(cells: Array, probabilities: Array | float) -> Sparse:
    """From each cell to its entry of `cells`, where that is not -1."""
    sources = np.flatnonzero(cells >= 0).astype(np.int32)
    entries = np.broadcast_to(probabilities, len(cells))[sources], (sources, cells[sources].astype(np.int32))
    return sparse.csr_array(entries, (len(cells),) * 2)


def _wandering(plan: Plan, metres: float) -> Sparse:
    each_way = metres / plan.cell / 9
    stays = _to(np.arange(plan.grid.n_cells), 1 - (plan.ahead >= 0).sum(axis=0) * each_way)
    return sum((_to(cells, each_way) for cells in plan.ahead), stays)


def _headed(plan: Plan, metres: float, paces: tuple[float, ...]) -> list[list[Sparse | None]]:
    """A block for each pair of modes: eight headings at each pace, and then rest."""
    here = np.arange(plan.grid.n_cells)
    rest = 8 * len(paces)
    walled = plan.ahead < 0
    rates = np.array([_TURNS, _STOPS, _PACE_CHANGES * (len(paces) > 1)])
    keep = np.exp(-rates.sum() * metres)
    start = -np.expm1(-_STARTS * metres)
    turn, stop, change = (1 - keep) * rates / rates.sum()
    blocks: list[list[Sparse | None]] = [[None] * (rest + 1) for _ in range(rest + 1)]
    for mode in range(rest):
        pace, heading = divmod(mode, 8)
        go = keep * min(paces[pace] * metres / plan.cell / hypot(*HEADINGS[heading]), 1)
        blocks[mode][(mode + 8) % rest] = _to(here, change)
        onward = _to(plan.ahead[heading], go) + _to(here, keep - go)
        # What would walk into a wall sets off away from it. Stopping, or sliding along it, would make walls
        # attract the belief.
        bounced = go * walled[heading] / np.maximum(walled.sum(axis=0), 1)
        for other in range(8):
            probabilities = bounced * walled[other - 4] + turn / 2 * ((other - heading) % 8 in (1, 7))
            turned = _to(np.where(probabilities > 0, here, -1), probabilities)
            blocks[mode][8 * pace + other] = turned + onward if other == heading else turned
        blocks[mode][rest] = _to(here, stop)
        blocks[rest][mode] = _to(here, start / rest)
    blocks[rest][rest] = _to(here, 1 - start)
    return blocks
