import numpy as np
import pytest

from trackdown import HMM, InputError
from trackdown.hmm import Gaussian

Figure = pytest.importorskip("matplotlib.figure").Figure


def drawn(observations, decoding):
    from trackdown.plot import decoded

    return decoded(observations, decoding, ax=Figure().subplots()).lines[0].get_data()


def test_a_list_of_sequences_is_drawn_end_to_end():
    y = [[0.0, 5.0], [4.0, 1.0, 2.0]]
    decoding = HMM([0.5, 0.5], np.eye(2), Gaussian([0, 5], 1)).viterbi(y)
    assert drawn(y, decoding)[1].tolist() == [0, 5, 4, 1, 2]
    with pytest.raises(InputError, match="that were decoded"):
        drawn([*y, [1.0]], decoding)


def test_a_missing_symbol_is_left_out():
    y = ["a", None, "b"]
    steps, symbols = drawn(y, HMM([1], [[1]], [[0.5, 0.5]], symbols="ab").viterbi(y))
    assert (steps.tolist(), symbols.tolist()) == ([0, 2], ["a", "b"])
