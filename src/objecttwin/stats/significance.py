"""Whether a mean difference is more than chance: a sign-flip test of scenes, and Holm's rule."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from objecttwin.formats.settings import Statistics
from objecttwin.stats.intervals import Row, Sample, Values

_MOST_EXACT_SCENES = 24
_DRAWS = 19_999
# Totals that differ by this share of the largest are equal but for rounding.
_ROUNDING = 1e-12


def p_values(family: Sequence[Sample], settings: Statistics) -> list[Row]:
    """Tests each sample of differences, and corrects for all those that have a value."""
    raw = {n: _p_value(one, settings) for n, one in enumerate(family) if one.scenes}
    corrected = dict(zip(raw, holm([*raw.values()]), strict=True))
    return [{"p_value": raw.get(n), "p_holm": corrected.get(n)} for n in range(len(family))]


def _p_value(differences: Sample, settings: Statistics) -> float:
    # The test knows no scale, so it would take a constant rounding error for a lead.
    values = np.where(abs(differences.values) > settings.tie, differences.values, 0)
    return sign_flip_p(np.array(replace(differences, values=values).scene_sums()), settings.seed)


def sign_flip_p(scene_sums: Values, seed: int) -> float:
    """Gives the share of the ways to sign the sums whose total is at least as far from 0."""
    sums = scene_sums[scene_sums != 0]
    reach = abs(math.fsum(sums)) - _ROUNDING * math.fsum(abs(sums))
    if reach <= 0:
        return 1.0
    if len(sums) <= _MOST_EXACT_SCENES:
        # Each total is one of the first half's plus one of the second's; the two tails are equal.
        first, second = _totals(sums[::2]), np.sort(_totals(sums[1::2]))
        n_short = int(np.searchsorted(second, reach - first).sum())
        return 2 * (1 - n_short / (len(first) * len(second)))
    stream, totals = np.random.PCG64(seed), np.zeros(_DRAWS)
    for start in range(0, len(sums), 8):
        some = _totals(sums[start : start + 8])
        totals += some[stream.random_raw(_DRAWS) & np.uint64(len(some) - 1)]
    drawn = (1 + int((abs(totals) >= reach).sum())) / (1 + _DRAWS)
    # Hoeffding's bound on the exact value goes below what draws can show, as many pairs need.
    return min(drawn, 2 * math.exp(-reach * reach / (2 * math.fsum(sums * sums))))


def _totals(sums: Values) -> Values:
    totals = np.zeros(1)
    for one in sums:
        totals = np.concatenate([totals - one, totals + one])
    return totals


def holm(raw: Sequence[float]) -> list[float]:
    """Corrects a family's p-values, so that their level holds for any false claim among them."""
    corrected, highest = [1.0] * len(raw), 0.0
    for place, index in enumerate(sorted(range(len(raw)), key=raw.__getitem__)):
        corrected[index] = highest = max(highest, min(1.0, (len(raw) - place) * raw[index]))
    return corrected


def is_significant(p_value: float, confidence: float) -> bool:
    return p_value <= 1 - confidence


def scenes_needed(n_pairs: int, confidence: float) -> int:
    """Gives the fewest scenes that can show a lead: the p-value of `k` is at least 2 / 2**k."""
    return math.ceil(math.log2(2 * n_pairs / (1 - confidence)))
