"""Read how the targets of a log moved: their steps, or a robot's odometry."""

import logging
from dataclasses import replace

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.tables.headers import Schema, folded
from trackdown.core.tables.reader import TableSource, read_table
from trackdown.core.tables.table import Table
from trackdown.tracking.reading.columns import LogFormat, log_schema, with_length_units, without_ignored
from trackdown.tracking.reading.logs import Log, naming
from trackdown.tracking.reading.readings import ODOMETRY, STEP, Readings
from trackdown.tracking.reading.units import DEGREES, angle_unit, metres
from trackdown.tracking.times.clock import SECOND, Clock

_log = logging.getLogger(__name__)
_COLUMNS = {
    "dx": with_length_units("dx", "delta x", "step x"),
    "dy": with_length_units("dy", "delta y", "step y"),
    "forward": with_length_units("forward"),
    "turn": [f"turn {unit}" for unit in ("", "rad", "radians", "deg", "degrees")],
}
# In metres a second. Steps in centimetres, taken for metres, are faster.
_FASTEST = 40


def read_moves(data: TableSource, log: Log, form: LogFormat) -> Readings:
    """The moves in order of time, each since its target's previous one. Their `sensors` are `STEP` or `ODOMETRY`."""
    table = without_ignored(read_table(data, _schema(form)), form)
    with naming(data):
        if not len(table):
            raise InputError("holds no moves")
        kind, first, second = _amounts(table)
        times, targets = _times(table, log, form), _targets(table, log)
        moves = Readings(times, np.full(len(table), kind), first, second, targets, np.full((len(table), 2), np.nan))
        moves = moves.without(targets < 0)
        # Turns do not commute with going forward, so moves of one time stay in the order in which they were made.
        if moves.times[0] > moves.times[-1]:
            moves = moves[::-1]
        moves = moves[np.lexsort((moves.targets, moves.times))]
        _check(moves, log)
    return moves


def _schema(form: LogFormat) -> Schema:
    """What the user has said of the log's columns is tried first, but need not hold for this table."""
    usual = {**log_schema(replace(form, columns={})).aliases, **_COLUMNS}
    named = {role: [name] for role, name in form.columns.items()}
    aliases = {role: [*named.get(role, []), *usual[role]] for role in ("time", "date", "target", *_COLUMNS)}
    return Schema(aliases, ["time"], text=["target"])


def _amounts(table: Table) -> tuple[int, Floats, Floats]:
    has_steps, has_odometry = "dx" in table and "dy" in table, "forward" in table and "turn" in table
    if has_steps and has_odometry:
        raise InputError("has both steps and odometry; keep one, with `ignore='dx'` or `ignore='turn'`")
    if has_steps:
        return STEP, metres(table, "dx", gaps=False), metres(table, "dy", gaps=False)
    if not has_odometry:
        raise InputError("needs the columns dx and dy for steps, or forward and turn for odometry")
    unit = angle_unit(table, "turn")
    turns = table.numbers("turn", unit)
    if unit is None:
        complaint = "is over a whole turn in radians; name the unit in the header, as in 'turn (deg)'"
        table.refuse(np.abs(turns) > 2 * np.pi, "turn", complaint)
    return ODOMETRY, metres(table, "forward", gaps=False), np.radians(turns) if unit == DEGREES else turns


def _times(table: Table, log: Log, form: LogFormat) -> Array:
    day_first = log.clock.day_first if form.day_first is None else form.day_first
    clock = Clock.of(table, replace(form, day_first=day_first))
    times = clock.unwrap(clock.read(table), int(log.readings.times[0]))
    if (clock.zone is None) != (log.clock.zone is None) and (clock.is_local or log.clock.is_local):
        raise InputError("only one of the moves and the log has a time zone; write their times alike")
    if clock.guessed and log.clock.unit != "s" and times.max() > 2 * log.readings.times[-1]:
        unit = log.clock.unit
        raise InputError(f"the log's times are in {unit}; name the unit of these in the header, as in 'time ({unit})'")
    return times


def _targets(table: Table, log: Log) -> Ints:
    """The log's number for each row's target, or -1."""
    if "target" not in table:
        if len(log.target_names) > 1:
            raise InputError("no column is called 'target', and the log has several; add one that says whose each is")
        return np.zeros(len(table), np.intp)
    codes, names = table.names("target")
    if log.target_names == [None]:
        table.refuse(codes > 0, "target", "is a second target, and the log names none; add its column 'target'")
        return codes
    numbers = {folded(name or ""): number for number, name in enumerate(log.target_names)}
    targets = np.array([numbers.get(folded(name), -1) for name in names], np.intp)[codes]
    if (targets < 0).all():
        table.refuse(targets < 0, "target", f"is not a target of the log, such as {log.target_names[0]!r}")
    if (targets < 0).any():
        moves, first = counted(int((targets < 0).sum()), "move"), names[codes[targets.argmin()]]
        _log.warning("Left out: %s of targets that the log lacks, such as %r", moves, first)
    return targets


def _check(moves: Readings, log: Log) -> None:
    """Refuse moves that are on another clock, or in another unit."""
    count = len(log.target_names)
    pairs = zip(moves.split(moves.targets, count), log.readings.split(log.readings.targets, count), strict=True)
    both = [(own, readings.times) for own, readings in pairs if len(own) and len(readings)]
    apart = [(own.times, times) for own, times in both if own.times[-1] < times[0] or own.times[0] > times[-1]]
    if 2 * len(apart) > len(both):
        own, logged = (" to ".join(map(str, log.clock.write(times[[0, -1]]))) for times in apart[0])
        raise InputError(f"its times, {own}, do not overlap the log's, {logged}; put both on one clock")
    for each, _ in both:
        lengths = np.hypot(each.values, each.second_values * (each.sensors == STEP))[1:]
        seconds = np.ptp(each.times) / SECOND
        if seconds >= 1 and lengths.sum() > _FASTEST * seconds:
            raise InputError(
                f"its moves come to {lengths.sum() / seconds:,.0f} m/s; each must be the change since the row before, "
                "with any unit but metres in the header, as in 'dx (cm)'"
            )
