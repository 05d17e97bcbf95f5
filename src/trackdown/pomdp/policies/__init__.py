"""POMDP policies: alpha vectors, their policy graph, simulation, and other programs' formats."""
