"""States and observations of any shape as 64-bit words, so that one compiled search serves every model."""

import numpy as np

from trackdown.core.arrays import Array, kernel_array
from trackdown.core.jit import kernel, part


def pack(states: Array) -> Array:
    """Each particle's bytes, as (particles, words). It shares memory with `states` where it can."""
    rows = kernel_array(states, states.dtype).reshape(len(states), -1).view(np.uint8)
    size = rows.shape[1]
    if size % 8:
        padded = np.zeros((len(rows), size + -size % 8), np.uint8)
        padded[:, :size] = rows
        rows = padded
    return kernel_array(rows.view(np.uint64), np.uint64)


def unpack(words: Array, example: Array) -> Array:
    """What `pack` took, for states that are like those of `example`."""
    rows = np.ascontiguousarray(words.view(np.uint8)[:, : example.nbytes // len(example)])
    return rows.view(example.dtype).reshape(len(words), *example.shape[1:])


def keys(rows: Array) -> Array:
    """A 64-bit number for each row, equal for equal rows. Two different rows share one with a chance of 2**-64."""
    words = pack(rows)
    if words.shape[1] == 1:
        return words[:, 0]
    found = np.empty(len(words), np.uint64)
    _hash_rows(words, found)
    return found


@part
def hash_row(words: Array, row: int, seed: int) -> np.uint64:
    """For other kernels: a hash of one row. Each seed gives another."""
    bits = np.uint64(seed + 1) * np.uint64(0x9E3779B97F4A7C15)
    for column in range(words.shape[1]):
        bits ^= words[row, column]
        for _ in range(2):
            bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return bits ^ (bits >> np.uint64(32))


@kernel
def _hash_rows(words: Array, found: Array) -> None:
    for row in range(len(words)):
        found[row] = hash_row(words, row, 0)
