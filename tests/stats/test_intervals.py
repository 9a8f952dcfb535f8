import random
from statistics import fmean, quantiles, stdev

import numpy as np
import pytest
import scipy.stats
from support.instance_rows import rows_with_gaps

from objecttwin.formats.settings import Statistics
from objecttwin.formats.tables.files import as_table
from objecttwin.stats import intervals
from objecttwin.stats.compute import cell_statistics


def gap_row(scenes, **settings):
    table = as_table("instances", rows_with_gaps(scenes))
    return cell_statistics(table, Statistics(**settings))["gaps"][0]


def uneven_scenes():
    rng = random.Random(3)
    levels = {2: 0.7, 14: 0.1, 5: 0.4, 9: 0.2, 3: 0.5}
    return [[level + 0.3 * rng.random() for _ in range(size)] for size, level in levels.items()]


def test_the_bootstrap_matches_a_plain_loop():
    scenes, rng = uneven_scenes(), random.Random(0)
    means = []
    for _ in range(20_000):
        drawn = []
        for scene in rng.choices(scenes, k=len(scenes)):
            drawn += rng.choices(scene, k=len(scene))
        means.append(fmean(drawn))
    cuts = quantiles(means, n=40)
    row = gap_row(scenes, replicates=40_000)
    # The upper tail is long, so its quantile has the larger Monte Carlo error.
    assert row["ci_low"] == pytest.approx(cuts[0], abs=0.002)
    assert row["ci_high"] == pytest.approx(cuts[-1], abs=0.008)


def test_replicates_follow_the_enumerated_distribution():
    # Scenes A = {0} and B = {0, 1}: AA has chance 1/4, one of each 1/2, and BB 1/4.
    chances = {0: 1 / 4 + 1 / 8 + 1 / 64, 1 / 4: 4 / 64, 1 / 3: 1 / 4, 1 / 2: 6 / 64}
    chances |= {2 / 3: 1 / 8, 3 / 4: 4 / 64, 1: 1 / 64}
    settings = Statistics(replicates=200_000)
    (means,) = intervals.bootstrap_means([np.array([0.0, 0.0, 1.0])], (1, 2), settings)
    assert set(means) == set(chances)
    for mean, chance in chances.items():
        assert (means == mean).mean() == pytest.approx(chance, abs=0.004)


@pytest.mark.parametrize(
    ("confidence", "ends"), [(0.99, (0, 1)), (0.9, (0, 3 / 4)), (0.8, (0, 2 / 3))]
)
def test_percentiles_of_the_enumerated_distribution_are_exact(confidence, ends):
    row = gap_row([[0], [0, 1]], confidence=confidence)
    assert (row["ci_low"], row["ci_high"]) == ends


def test_the_seed_decides_the_draws_and_the_batch_size_does_not(monkeypatch):
    scenes = uneven_scenes()
    row = gap_row(scenes, replicates=200)
    assert gap_row(scenes, replicates=200, seed=1)["ci_low"] != row["ci_low"]
    monkeypatch.setattr(intervals, "_DRAWS_AT_ONCE", 100)
    assert gap_row(scenes, replicates=200) == row


def test_with_equal_scenes_the_jackknife_is_students_interval_of_their_means():
    scenes = [[0.1, 0.3], [0.5, 0.2], [0.9, 0.6], [0.0, 0.4]]
    expected = scipy.stats.ttest_1samp([fmean(scene) for scene in scenes], 0)
    row = gap_row(scenes, confidence=0.9)
    assert (row["t_low"], row["t_high"]) == pytest.approx(tuple(expected.confidence_interval(0.9)))


def test_the_jackknife_matches_pseudovalues():
    scenes = uneven_scenes()
    mean = fmean(gap for scene in scenes for gap in scene)
    pseudovalues = [
        5 * mean - 4 * fmean(gap for scene in scenes if scene is not left for gap in scene)
        for left in scenes
    ]
    expected = scipy.stats.t.interval(0.95, 4, loc=mean, scale=stdev(pseudovalues) / 5**0.5)
    row = gap_row(scenes)
    assert (row["t_low"], row["t_high"]) == pytest.approx(expected)


def test_one_scene_has_only_the_instance_bootstrap():
    row = gap_row([[0.25, 0.75]])
    assert (row["gap"], row["ci_low"], row["ci_high"], row["t_low"]) == (0.5, 0.25, 0.75, None)
    assert "that scene alone" in row["note"]


def test_one_instance_has_no_interval():
    row = gap_row([[0.25]])
    assert (row["gap"], row["ci_low"], row["t_low"]) == (0.25, None, None)
    assert "One instance" in row["note"]
