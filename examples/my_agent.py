"""A first agent for ss26-2.2.2, the environment with GPS. docs/own-agent.md builds it, and then improves it.

It uses nothing of trackdown, as yours must not.
"""

from collections import defaultdict

WIDTH, HEIGHT = 8, 5
STAY = (0, 0)
MOVES = [(0, -1), (1, 0), (0, 1), (-1, 0)]


def next_actions(x, y, last):
    """The probability of each action on a square, after the action `last`."""
    free = [(dx, dy) for dx, dy in MOVES if 0 <= x + dx < WIDTH and 0 <= y + dy < HEIGHT]
    if last == STAY:
        moves = {move: 0.5 / len(free) for move in free}
    else:
        dx, dy = last
        wanted = {(dx, dy): 0.6, (dy, -dx): 0.1, (-dy, dx): 0.1}
        moves = {move: probability for move, probability in wanted.items() if move in free}
    return moves | {STAY: 1 - sum(moves.values())}


def predict(belief):
    """The belief one step later. A state is (x, y, last action)."""
    later = defaultdict(float)
    for (x, y, last), probability in belief.items():
        for (dx, dy), share in next_actions(x, y, last).items():
            later[x + dx, y + dy, (dx, dy)] += probability * share
    return later


def update(belief, reading):
    """The belief after one step's reading."""
    gps_x, gps_y = map(int, reading["gps"].split(","))
    kept = {(x, y, last): p / 9 for (x, y, last), p in belief.items() if abs(x - gps_x) <= 1 and abs(y - gps_y) <= 1}
    total = sum(kept.values())
    return {state: probability / total for state, probability in kept.items()}


def forecast(percept):
    """The probability of each square being the Wumpus's next, with a row for each y."""
    belief = {(x, y, STAY): 1 / (WIDTH * HEIGHT) for x in range(WIDTH) for y in range(HEIGHT)}
    for reading in percept["sensors"]:
        belief = update(predict(belief), reading)
    table = [[0.0] * WIDTH for _ in range(HEIGHT)]
    for (x, y, _), probability in predict(belief).items():
        table[y][x] += probability
    return table


def act(percept, enough=0.0):
    """Open the portal on the likeliest square, once its probability is `enough` or the last chance has come."""
    table = forecast(percept)
    best, x, y = max((table[y][x], x, y) for x in range(WIDTH) for y in range(HEIGHT))
    if best >= enough or percept["remaining-attempts"] == 1:
        return f"PORTAL {x},{y}"
    return "WAIT"


def act_patiently(percept):
    """The same, but it waits for a good moment."""
    return act(percept, enough=0.42)
