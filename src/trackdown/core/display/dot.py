"""Graphs in Graphviz's language."""

import json
from collections.abc import Iterable


def digraph(
    nodes: Iterable[tuple[int, object, bool]], arrows: Iterable[tuple[int, int, object]], *, sideways: bool = False
) -> str:
    """From nodes as (number, name, drawn double), and arrows as (from, to, name). Names stay text."""

    def text(name: object) -> str:
        # Graphviz would read a name such as "&lt;" as an entity.
        return json.dumps(str(name).replace("&", "&amp;"), ensure_ascii=False)

    lines = [f"  {number} [label={text(name)}, peripheries={1 + bool(double)}];" for number, name, double in nodes]
    lines += [f"  {origin} -> {end} [label={text(name)}];" for origin, end, name in arrows]
    layout = ["  rankdir=LR;", "  node [shape=box, style=rounded];"] if sideways else []
    return "\n".join(["digraph {", *layout, *lines, "}\n"])
