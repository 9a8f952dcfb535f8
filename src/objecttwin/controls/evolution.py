"""Maximizing a function of pixel counts, which has no gradient."""

from collections.abc import Callable, Generator

import numpy as np

from objecttwin.geometry.arrays import Floats

_PAIRS = 6  # of opposite samples a generation


def maximize(
    merits_of: Callable[[list[Floats]], Floats],
    dimensions: int,
    spread: float,
    generations: int,
    searches: int = 1,
) -> list[Floats]:
    """Gives the best point that each search meets near the origin.

    They go abreast, so that one render serves a generation of all. `merits_of` takes each one's
    (n, dimensions) points, and gives the merits of all those in a row.
    """
    running = [_evolve(dimensions, spread) for _ in range(searches)]
    steps = [next(search) for search in running]
    for _ in range(generations):
        merits = merits_of([points for points, _ in steps]).reshape(searches, -1)
        steps = [search.send(own) for search, own in zip(running, merits, strict=True)]
    return [best for _, best in steps]


def _evolve(dimensions: int, spread: float) -> Generator[tuple[Floats, Floats], Floats, None]:
    """Yields a generation's points and the best point so far, and is sent the points' merits.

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
    while True:
        half = random.standard_normal((_PAIRS, dimensions))
        draws = np.vstack([half, -half])
        # The mean is tried too: it lies nearer the top than the samples round it.
        points = np.vstack([mean, mean + spread * np.einsum("ij,nj->ni", shape, draws)])
        merits = yield points, best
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
