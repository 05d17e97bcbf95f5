"""The same numbers in every container that users bring. Labelled containers get their labels in a random order."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st
from scipy import sparse


def objects(items):
    """A one-dimensional array of objects, whatever they are."""
    return np.fromiter(items, object, len(items))


def _index(names):
    return pd.Index(objects(list(names)), tupleize_cols=False)


def as_vectors(values, names, rng):
    """`values` over `names`, by the name of each container."""
    values = np.asarray(values, dtype=float)
    series = pd.Series(values, _index(names)).iloc[rng.permutation(len(values))]
    return {
        "list": values.tolist(),
        "tuple": tuple(values),
        "array": values,
        "strided": np.repeat(values, 2)[::2],
        "objects": values.astype(object),
        "mapping": series.to_dict(),
        "series": series,
        "nullable": series.astype("Float64"),
        "column": series.to_frame("value"),
    }


def as_tables(values, rows, columns, rng):
    """`values` over `rows` and `columns`, by the name of each container."""
    values = np.asarray(values, dtype=float)
    ordered = pd.DataFrame(values, _index(rows), _index(columns))
    frame = ordered.iloc[rng.permutation(len(rows)), rng.permutation(len(columns))]
    return {
        "lists": values.tolist(),
        "array": values,
        "fortran": np.asfortranarray(values),
        "objects": values.astype(object),
        "rows": objects(list(values)),
        "csr": sparse.csr_array(values),
        "coo": sparse.coo_matrix(values),
        "frame": frame,
        "object frame": frame.astype(object),
        "mappings": {name: row.iloc[rng.permutation(len(row))].to_dict() for name, row in frame.iterrows()},
        "series": [row.iloc[rng.permutation(len(row))] for _, row in ordered.iterrows()],
    }


def as_subsets(mask, names, rng):
    """The `names` that `mask` marks, by the name of each container. There must be more than two names."""
    mask = np.asarray(mask, dtype=bool)
    series = pd.Series(mask, _index(names)).iloc[rng.permutation(len(mask))]
    chosen = list(series.index[series])
    return {
        "booleans": mask.tolist(),
        "mask": mask,
        "ones": mask.astype(int),
        "names": chosen,
        "set": set(chosen),
        "objects": objects(chosen),
        "series": series,
        "series of ones": series.astype(int),
        "mapping": series.to_dict(),
    }


def names(count):
    """A strategy for distinct names: text, points, or numbers that are not their own positions."""
    kinds = [[f"s{k}" for k in range(count)], [(k, -k) for k in range(count)], list(range(1, count + 1))]
    return st.sampled_from(kinds).flatmap(st.permutations)


generators = st.integers(0, 2**32).map(np.random.default_rng)
