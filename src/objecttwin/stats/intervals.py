"""The mean of per-instance values, with its bootstrap and jackknife intervals."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from objecttwin.formats.settings import Statistics

Row = dict[str, Any]
Values = NDArray[np.float64]

# About how many instances are drawn at a time. It limits memory and changes no result.
_DRAWS_AT_ONCE = 1 << 16
_ONE_INSTANCE = "One instance gives no interval."
_ONE_SCENE = "One scene: the bootstrap speaks for that scene alone, and there is no t interval."


@dataclass(frozen=True)
class Sample:
    """One value an instance, scene after scene. No scene is empty."""

    values: Values
    scenes: tuple[str, ...]
    sizes: tuple[int, ...]
    why_empty: str | None
    """Set exactly when there are no values."""

    def counts(self) -> Row:
        return {"n_instances": len(self.values), "n_scenes": len(self.scenes)}

    def mean(self) -> float | None:
        return math.fsum(self.values) / len(self.values) if self.scenes else None

    def scene_sums(self) -> list[float]:
        values, ends = self.values.tolist(), np.cumsum(self.sizes).tolist()
        return [
            math.fsum(values[end - size : end]) for end, size in zip(ends, self.sizes, strict=True)
        ]

    def leave_one_out(self) -> list[float]:
        """Gives the mean without each scene in turn. Needs two scenes."""
        total = math.fsum(self.values)
        return [
            (total - part) / (len(self.values) - size)
            for part, size in zip(self.scene_sums(), self.sizes, strict=True)
        ]


def with_intervals(
    requests: Iterable[tuple[Row, Sample]], column: str, settings: Statistics
) -> list[Row]:
    """Gives each row its sample's counts, its mean under `column`, both intervals and a note."""
    rows = []
    by_sizes = defaultdict(list)
    for head, sample in requests:
        row = {**head, **sample.counts(), column: sample.mean(), "note": _note(sample)}
        row["ci_low"] = row["ci_high"] = None
        row["t_low"], row["t_high"] = _jackknife_t(sample, settings.confidence)
        rows.append(row)
        if len(sample.values) > 1:
            by_sizes[sample.sizes].append((row, sample.values))
    tail = (1 - settings.confidence) / 2
    # Draws depend on the seed and the scenes' sizes alone, so samples of one shape share them.
    for sizes, members in by_sizes.items():
        means = bootstrap_means([values for _, values in members], sizes, settings)
        for (row, _), replicates in zip(members, means, strict=True):
            row["ci_low"], row["ci_high"] = np.quantile(replicates, [tail, 1 - tail]).tolist()
    return rows


def bootstrap_means(series: Sequence[Values], sizes: Sequence[int], settings: Statistics) -> Values:
    """Gives (series, replicates) means, drawing scenes and then instances in each drawn scene."""
    scene_sizes = np.array(sizes, dtype=np.int64)
    scene_starts = np.cumsum(scene_sizes) - scene_sizes
    scene_stream = np.random.PCG64(settings.seed)
    instance_stream = scene_stream.jumped()
    means = np.empty((len(series), settings.replicates))
    step = max(1, _DRAWS_AT_ONCE // sum(sizes))
    for first in range(0, settings.replicates, step):
        count = min(step, settings.replicates - first)
        scenes = _draw_below(scene_stream, np.full(count * len(sizes), len(sizes)))
        drawn_sizes = scene_sizes[scenes]
        drawn = _draw_below(instance_stream, np.repeat(drawn_sizes, drawn_sizes))
        drawn += np.repeat(scene_starts[scenes], drawn_sizes)
        totals = drawn_sizes.reshape(count, -1).sum(axis=1)
        starts = np.cumsum(totals) - totals
        for values, replicates in zip(series, means, strict=True):
            replicates[first : first + count] = np.add.reduceat(values.take(drawn), starts) / totals
    return means


def _draw_below(stream: np.random.PCG64, limits: NDArray[np.int64]) -> NDArray[np.int64]:
    """Draws an integer in [0, limit) for each limit, uniform to within limit / 2**32.

    NumPy promises that PCG64's raw stream stays the same, but not `Generator.integers`.
    """
    raw = stream.random_raw(len(limits))
    raw >>= 32
    draws = raw.view(np.int64)
    draws *= limits
    draws >>= 32
    return draws


def _jackknife_t(sample: Sample, confidence: float) -> tuple[float | None, float | None]:
    mean, scenes = sample.mean(), len(sample.scenes)
    if mean is None or scenes < 2:
        return None, None
    from scipy.special import stdtrit  # which takes 0.2 s to load

    estimates = sample.leave_one_out()
    centre = math.fsum(estimates) / scenes
    squares = math.fsum((estimate - centre) * (estimate - centre) for estimate in estimates)
    error = math.sqrt(squares * (scenes - 1) / scenes)
    margin = -float(stdtrit(scenes - 1, (1 - confidence) / 2)) * error
    return mean - margin, mean + margin


def _note(sample: Sample) -> str | None:
    if len(sample.values) == 1:
        return _ONE_INSTANCE
    return _ONE_SCENE if len(sample.scenes) == 1 else sample.why_empty
