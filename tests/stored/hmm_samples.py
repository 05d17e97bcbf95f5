"""Version 2 of the HMM format, which added shared variances, named columns and the count of free parameters.

`python tests/stored/hmm_samples.py FOLDER` writes the files and their answers. It wrote hmm-version-2/.
"""

import json
import sys
from pathlib import Path

import pandas as pd

from trackdown import HMM, hmm

SEEN = pd.DataFrame({"v": [1.0, 2.0, None, 0.5, 2.5, -0.4], "u": [0.1, 3.0, 1.0, -0.5, 2.2, 0.3]})
READINGS = {"door": ["open", None, "shut", "open", "shut", "open"], "knocks": [0, 4, 2, 1, 5, 0]}
OBSERVATIONS = {"gaussian": SEEN, "full-gaussian": SEEN, "sensors": READINGS}


def write(folder):
    door = hmm.Categorical([[0.9, 0.1], [0.3, 0.7]], symbols=["open", "shut"])
    emissions = {
        "gaussian": hmm.Gaussian([[0, 0], [3, 2]], [[1, 2]], columns=["u", "v"]),
        "full-gaussian": hmm.FullGaussian([[0, 0], [3, 2]], [[1, 0.5], [0.5, 2]], columns=["u", "v"]),
        "sensors": hmm.Sensors(door=door, knocks=hmm.Poisson([0.5, 3])),
    }
    for name, emission in emissions.items():
        model = HMM([0.4, 0.6], [[0.7, 0.3], [0.2, 0.8]], emission, states=["calm", ("storm", 2)])
        # Fitting arrives at zeros, which still count as free.
        while name == "sensors" and 0 not in model.emission.parts["door"].probabilities:
            model = hmm.em_step(model, READINGS)[0]
        model.save(folder / f"{name}.npz")


def answers(folder):
    found = {}
    for name, y in OBSERVATIONS.items():
        model = HMM.load(folder / f"{name}.npz")
        found[name] = {
            "states": repr(list(model.states)),
            "log_likelihood": model.log_likelihood(y),
            "beliefs": model.smooth(y).beliefs.tolist(),
            "path": model.viterbi(y).path.tolist(),
            "after a step": hmm.em_step(model, y)[0].log_likelihood(y),
            "n_parameters": hmm.fit(model, y, frozen="transition").n_parameters,
        }
    return found


if __name__ == "__main__":
    target = Path(sys.argv[1])
    write(target)
    lines = [f"{json.dumps(name)}: {json.dumps(found)}" for name, found in answers(target).items()]
    (target / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
