"""LRTA* by hand: its trace on a line, and how the order of ties picks the path on a diamond."""

from trackdown.search import LRTA, Graph

line = Graph([("s0", "s1"), ("s1", "s2"), ("s2", "s3")])
for ties in "highest", "lowest":
    print(f"Ties to the {ties} index:")
    for position, heuristic in LRTA(line, "s1", "s3", ties=ties).trace():
        print(f"  at {position}, h = {heuristic}")

diamond = Graph([("s", "left"), ("s", "right"), ("left", "g"), ("right", "g")])
for side in "left", "right":
    print(f"Preferring {side}:", LRTA(diamond, "s", "g", ties=[side]).run().path)
