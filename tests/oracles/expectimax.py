"""Optimal stopping by walking the whole tree of observations."""


def stopping_value(start, transition, emission, rewards, readings, chances, policy=None, cost=0.0):
    """The optimum, or the exact value of ``policy(belief, chances_left)``. Each wait at a chance has a `cost`."""

    def observe(predicted, step):
        joint = (predicted * column for column in emission.T)
        return sum(each.sum() * value(each / each.sum(), step) for each in joint if each.sum() > 0)

    def value(belief, step):
        left = readings + chances - step
        if step < readings:
            return observe(belief @ transition, step + 1)
        if policy is not None:
            action = policy(belief, left)
            return observe(belief @ transition, step + 1) - cost if action is None else belief @ rewards[:, action]
        now = (belief @ rewards).max()
        return now if left == 1 else max(now, observe(belief @ transition, step + 1) - cost)

    return observe(start, 1)
