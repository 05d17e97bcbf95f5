"""An exact filter, a particle filter and a hunter for the ghost hunt. docs/ghosts-own-filter.md explains them.

trackdown ghosts check cellar --filter examples/my_filter.py:ExactFilter
trackdown ghosts evaluate cellar --filter examples/my_filter.py:ParticleFilter --hunter examples/my_filter.py:hunt
"""

import numpy as np


def reading_probability(reading, distance):
    """A reading is the distance plus an error from -7 to 7, and is never below 0."""
    return sum(2 ** (7 - abs(error)) / 382 for error in range(-7, 8) if max(distance + error, 0) == reading)


def likelihoods(rules, hunter, reading):
    """The reading's probability on each cell."""
    distances = rules.manhattan(hunter)
    return np.array([reading_probability(reading, distance) for distance in range(distances.max() + 1)])[distances]


class ExactFilter:
    """The forward algorithm, for each ghost. It does not use that a free ghost is not on the hunter's cell."""

    def __init__(self, rules):
        self.rules = rules
        self.beliefs = np.full((rules.n_ghosts, rules.jail), 1 / rules.jail)

    def update(self, view):
        result = np.zeros((self.rules.n_ghosts, self.rules.jail + 1))
        for ghost, reading in enumerate(view.readings):
            if reading is None:
                result[ghost, self.rules.jail] = 1
                continue
            belief = self.beliefs[ghost]
            if view.round > 0:
                belief = self.moved(belief, view.hunter)
            belief = belief * likelihoods(self.rules, view.hunter, reading)
            result[ghost, :-1] = self.beliefs[ghost] = belief / belief.sum()
        return result

    def moved(self, belief, hunter):
        probabilities = self.rules.move_probabilities(hunter, range(len(belief)))
        after = np.zeros(len(belief))
        # A move into a wall has the target -1, but the probability 0.
        np.add.at(after, self.rules.maze.targets, belief[:, None] * probabilities)
        return after


class ParticleFilter:
    """The same belief, as the votes of particles. Each particle is a cell."""

    def __init__(self, rules, rng, particles=300):
        self.rules, self.rng = rules, rng
        self.evenly = np.linspace(0, rules.jail, particles, endpoint=False).astype(int)
        self.particles = [self.evenly] * rules.n_ghosts

    def update(self, view):
        result = np.zeros((self.rules.n_ghosts, self.rules.jail + 1))
        for ghost, reading in enumerate(view.readings):
            if reading is None:
                result[ghost, self.rules.jail] = 1
                continue
            cells = self.particles[ghost]
            if view.round > 0:
                cells = self.moved(cells, view.hunter)
            cells = self.particles[ghost] = self.resampled(cells, likelihoods(self.rules, view.hunter, reading))
            result[ghost, :-1] = np.bincount(cells, minlength=self.rules.jail) / len(cells)
        return result

    def moved(self, cells, hunter):
        thresholds = self.rules.move_probabilities(hunter, cells).cumsum(axis=1)
        moves = (self.rng.random((len(cells), 1)) >= thresholds[:, :-1]).sum(axis=1)
        return self.rules.maze.targets[cells, moves]

    def resampled(self, cells, likelihood):
        weights = np.bincount(cells, minlength=len(likelihood)) * likelihood
        if not weights.any():  # No particle explains the reading, so begin again from the prior.
            weights = likelihood
        return self.rng.choice(len(weights), len(cells), p=weights / weights.sum())


def hunt(rules, cell, beliefs):
    """Step to where the ghosts are nearest, counting near ones for much more than far ones."""
    density = beliefs[:, :-1].sum(axis=0)
    targets = rules.maze.targets[cell]
    steps = [move for move in range(4) if targets[move] >= 0]
    return max(steps, key=lambda move: density @ 0.6 ** rules.maze.steps_from(targets[move]))
