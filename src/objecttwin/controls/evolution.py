"""Maximizing a function of pixel counts, which has no gradient."""

from collections.abc import Callable

import numpy as np

from objecttwin.geometry.arrays import Floats

_PAIRS = 6  # of opposite samples a generation


def maximize(
    merit_of: Callable[[Floats], Floats], dimensions: int, spread: float, generations: int
) -> Floats:
    """Gives the best point met near the origin. `merit_of` takes (n, dimensions) points.

    This is Beyer and Sendhoff's MA-ES (2017), which learns the shape of its steps as CMA-ES does,
    but factors no matrix. It is seeded.
    """
    random, identity = np.random.RandomState(0), np.eye(dimensions)
    weights = np.log(_PAIRS + 0.5) - np.log(np.arange(1, _PAIRS + 1))
    weights /= weights.sum()
    mass = 1 / (weights * weights).sum()
    path_rate = (mass + 2) / (dimensions + mass + 5)
    rank_one_rate = 2 / ((dimensions + 1.3) ** 2 + mass)
    rank_many_rate = 2 * (mass - 2 + 1 / mass) / ((dimensions + 2) ** 2 + mass)
    mean, path, shape = np.zeros(dimensions), np.zeros(dimensions), identity
    best, best_merit = mean, -np.inf
    for _ in range(generations):
        half = random.standard_normal((_PAIRS, dimensions))
        draws = np.vstack([half, -half])
        # The mean is tried too: it lies nearer the top than the samples round it.
        points = np.vstack([mean, mean + spread * np.einsum("ij,nj->ni", shape, draws)])
        merits = merit_of(points)
        if merits.max() > best_merit:
            best, best_merit = points[merits.argmax()], float(merits.max())
        chosen = np.argsort(-merits[1:], kind="stable")[:_PAIRS]
        mean = np.einsum("n,ni->i", weights, points[1:][chosen])
        drift = np.einsum("n,ni->i", weights, draws[chosen])
        path = (1 - path_rate) * path + (mass * path_rate * (2 - path_rate)) ** 0.5 * drift
        scatter = np.einsum("n,ni,nj->ij", weights, draws[chosen], draws[chosen])
        change = rank_one_rate * (np.outer(path, path) - identity)
        change += rank_many_rate * (scatter - identity)
        shape = np.einsum("ij,jk->ik", shape, identity + change / 2)
        spread *= np.exp(path_rate / 2 * ((path * path).sum() / dimensions - 1))
    return best
