"""What the name of a column says that it holds: an end of an edge, a cost, or a mere identifier."""

import re
from collections.abc import Hashable, Sequence
from itertools import permutations
from typing import TypeAlias

Pair: TypeAlias = tuple[Hashable, Hashable]

# The words for an edge's first end and for its second. The earlier ones leave less doubt.
_END_WORDS = [
    (
        {"source", "src", "from", "origin", "orig", "parent"},
        {"target", "tgt", "to", "destination", "dest", "dst", "child"},
    ),
    ({"u"}, {"v"}),
    ({"start", "begin"}, {"end"}),
    ({"1", "a", "i"}, {"2", "b", "j"}),
]
_NODE_WORDS = {"id", "node", "nodes", "vertex", "name", "label", "index", "idx"}
_IDENTIFIER_WORDS = _NODE_WORDS | {"key", "osmid", "fid", "edge", "row"}
_PLAIN_COSTS = {"cost", "length", "distance"}
_COST_WORDS = _PLAIN_COSTS | {
    "weight", "weights", "w", "costs", "len", "dist", "value", "price", "fare", "toll", "time", "duration",
    "km", "kms", "kilometres", "kilometers", "m", "metres", "meters", "mi", "miles", "seconds", "minutes", "hours",
}  # fmt: skip


def words(name: Hashable) -> list[str]:
    """Of ``FromNodeID``, ``from_node_id`` and ``city1`` alike, in lower case."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    return re.findall(r"[^\W\d_]+|\d+", parted.lower())


def is_identifier(name: Hashable) -> bool:
    """Such as ``edge_id``, or the ``Unnamed: 0`` of a saved index."""
    found = words(name) or [""]
    return found[0] in ("id", "unnamed") or found[-1] in _IDENTIFIER_WORDS


def is_cost(name: Hashable) -> bool:
    """Such as ``km`` or ``travel_time``, but not ``toll_id``."""
    return not _COST_WORDS.isdisjoint(words(name)) and not is_identifier(name)


def likeliest_costs(names: Sequence[Hashable]) -> list[Hashable]:
    """Those of `names` that say most plainly that they are the cost."""
    weights = [name for name in names if words(name) == ["weight"]]
    plain = [name for name in names if " ".join(words(name)) in _PLAIN_COSTS]
    of_ends = [name for name in names if {"start", "end"} & set(words(name))]  # Such as start_time.
    return weights or plain or [name for name in names if is_cost(name) and name not in of_ends]


def is_source(name: Hashable) -> bool:
    """Whether this names an edge's first end, whatever the other is called."""
    return not _END_WORDS[0][0].isdisjoint(words(name))


def is_target(name: Hashable) -> bool:
    """Whether this names an edge's second end, whatever the other is called."""
    return not _END_WORDS[0][1].isdisjoint(words(name))


def named_ends(names: Sequence[Hashable]) -> Pair | None:
    """The two names that differ only in a word for the first end and one for the second; None if that is unclear.

    ``start_time`` and ``end_time`` are such a pair too, so a pair that is not about nodes counts only if no two other
    columns could be the ends.
    """
    texts = [name for name in names if isinstance(name, str)]
    best: dict[tuple[int, int], list[Pair]] = {}
    for pair in permutations(texts, 2):
        first, second = (set(words(name)) for name in pair)
        shared = first & second
        # A bare "a" or "1" is a node's name as often as a column's.
        for doubt, (first_words, second_words) in enumerate(_END_WORDS if shared else _END_WORDS[:-1]):
            if shared < first <= shared | first_words and shared < second <= shared | second_words:
                others = [name for name in names if name not in pair and not is_cost(name) and not is_identifier(name)]
                if shared <= _NODE_WORDS or (len(others) < 2 and not is_cost(pair[0])):
                    best.setdefault((doubt, len(shared)), []).append(pair)
    pairs = best[min(best)] if best else []
    return pairs[0] if len(pairs) == 1 else None
