"""Graphs in Graphviz's language."""

import json
from collections.abc import Iterable


def digraph(nodes: Iterable[tuple[int, object, bool]], arrows: Iterable[tuple[int, int, object]]) -> str:
    """From nodes as (number, name, drawn double), and arrows as (from, to, name). Names stay text."""

    def text(name: object) -> str:
        return json.dumps(str(name), ensure_ascii=False)

    lines = [f"  {number} [label={text(name)}, peripheries={1 + bool(double)}];" for number, name, double in nodes]
    lines += [f"  {origin} -> {end} [label={text(name)}];" for origin, end, name in arrows]
    return "\n".join(["digraph {", *lines, "}\n"])
