"""Seeded curves with known answers."""

import numpy as np

INERTIA = [900, 520, 260, 80, 74, 69, 65, 61, 58, 55]  # for 1 to 10 clusters; the elbow is at 4


def corner(x, at, sd=0.0, seed=0):
    """Rise from 0 to 0.9 at `at`, then to 1."""
    x = np.asarray(x, float)
    return np.interp(x, [x.min(), at, x.max()], [0, 0.9, 1]) + noise(x.size, sd, seed)


def noise(size, sd, seed=0):
    return np.random.default_rng(seed).normal(0, sd, size)


def correlated(rng, size, rho):
    values = rng.normal(size=size)
    for at in range(1, size):
        values[at] = rho * values[at - 1] + np.sqrt(1 - rho**2) * values[at]
    return values


def covers(knee, value):
    return knee.ci90[0] <= value <= knee.ci90[1]


def load_test(seed=0):
    """Every request's latency. One in five queues past 30 users, and all do past 70."""
    rng = np.random.default_rng(seed)
    users = np.arange(10, 101, 10).repeat(400)
    queued = (rng.random(users.size) < 0.2) * 8.0 * np.maximum(users - 30, 0) + np.maximum(users - 70, 0)
    return users, (20 + queued) * rng.lognormal(0, 0.05, users.size)
