"""Small generative models for the online planner's tests."""

import numpy as np

from trackdown import pomdp

TIGER_ACTIONS = ["listen", "open-left", "open-right"]


def behind_a_door(count, rng):
    return rng.integers(2, size=count)


def tiger_step(tigers, actions, rng):
    """Opening a door ends the episode."""
    heard = np.where(rng.random(len(tigers)) < 0.85, tigers, 1 - tigers)
    rewards = np.where(actions == 0, -1.0, np.where(actions == tigers + 1, -100.0, 10.0))
    return tigers, heard, rewards, actions > 0


def tiger(step=tiger_step, discount=0.95, **options):
    return pomdp.GenerativeModel(behind_a_door, step, TIGER_ACTIONS, discount, **options)


def tiger_values(left, discount=0.95, steps=25):
    """Each action's exact value, if the tiger is on the left with that probability."""
    evidence = np.arange(-steps, steps + 1)
    odds = left / (1 - left) * (0.85 / 0.15) ** evidence
    beliefs = odds / (1 + odds)
    hears_left, values = 0.15 + 0.7 * beliefs, np.zeros(len(beliefs))
    for _ in range(steps):
        listening = -1 + discount * (hears_left * np.roll(values, -1) + (1 - hears_left) * np.roll(values, 1))
        q = np.stack([listening, 10 - 110 * beliefs, 10 - 110 * (1 - beliefs)])
        values = q.max(axis=0)
    return dict(zip(TIGER_ACTIONS, q[:, steps], strict=True))


def from_tables(tables, discount, scale=1.0, **options):
    """A simulator that hides its tables. `scale` multiplies the rewards."""
    moves, emissions, rewards, start = tables

    def draw(rows, uniforms):
        return (rows.cumsum(axis=1) > uniforms[:, None]).argmax(axis=1)

    def step(states, actions, noise):
        uniforms = noise if "draws" in options else noise.random((len(states), 2))
        arrived = draw(moves[actions, states], uniforms[:, 0])
        return arrived, draw(emissions[actions, arrived], uniforms[:, 1]), scale * rewards[states, actions]

    def first(count, rng):
        return rng.choice(len(start), count, p=start)

    return pomdp.GenerativeModel(first, step, len(moves), discount, **options)


def secret(bits, **options):
    """Each action reads one bit of a hidden number."""

    def step(numbers, actions, rng):
        return numbers, numbers >> actions & 1, 0

    return pomdp.GenerativeModel(lambda count, rng: rng.integers(2**bits, size=count), step, bits, **options)
