"""POMDP policies: alpha vectors, their policy graph, simulation, forms to read, and other programs' formats."""
