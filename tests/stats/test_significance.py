import numpy as np
import pytest
from scipy.stats import binomtest, permutation_test

from objecttwin.formats.settings import Statistics
from objecttwin.stats.intervals import Sample
from objecttwin.stats.significance import holm, p_values, scenes_needed, sign_flip_p


@pytest.mark.parametrize("n_scenes", [2, 3, 7, 12])
@pytest.mark.parametrize("digits", [1, 9])
def test_the_p_value_is_scipys_exact_one_with_and_without_ties(n_scenes, digits):
    sums = np.random.default_rng(n_scenes).normal(0.2, 0.3, n_scenes).round(digits)
    whole = (sums * 10**digits).round()  # whose totals have no rounding error
    exact = permutation_test((whole,), np.sum, permutation_type="samples", n_resamples=np.inf)
    assert sign_flip_p(sums, 0) == pytest.approx(exact.pvalue)


@pytest.mark.parametrize(("won", "n_scenes"), [(17, 24), (17, 25), (39, 61)])
def test_equal_sums_give_the_sign_test_whether_counted_or_drawn(won, n_scenes):
    sums = np.where(np.arange(n_scenes) < won, 0.1, -0.1)
    assert sign_flip_p(sums, 0) == pytest.approx(binomtest(won, n_scenes).pvalue, rel=0.1)


def test_many_scenes_go_below_what_draws_can_show_but_not_below_the_truth():
    assert 2 / 2**40 <= sign_flip_p(np.ones(40), 0) < 1e-8


def test_holm_agrees_with_a_worked_example():
    # Sorted, they are multiplied by 5, 4, 3, 2 and 1, and none may undercut the one before.
    assert holm([0.04, 0.01, 0.6, 0.011, 0.7]) == pytest.approx([0.12, 0.05, 1, 0.05, 1])


@pytest.mark.parametrize(("n_pairs", "needed"), [(1, 6), (3, 7), (6, 8), (10, 9), (45, 11)])
def test_the_scenes_needed_are_the_fewest_that_can_pass(n_pairs, needed):
    assert scenes_needed(n_pairs, 0.95) == needed
    fewer, enough = (holm([sign_flip_p(np.ones(n), 0)] * n_pairs)[0] for n in (needed - 1, needed))
    assert enough <= 0.05 < fewer


def is_shown(differences, sizes):
    sample = Sample(differences, tuple(map(str, range(len(sizes)))), tuple(sizes), None)
    return p_values([sample], Statistics())[0]["p_holm"] <= 0.05


def test_equal_generators_seldom_have_a_lead_in_unequal_scenes():
    rng, claims = np.random.default_rng(71), []
    for n_scenes in [*range(6, 21)] * 100:
        sizes = rng.integers(1, 30, n_scenes)
        between = np.repeat(rng.normal(0, 0.1, n_scenes), sizes)
        within = (rng.exponential(size=sizes.sum()) - 1) * np.repeat(rng.random(n_scenes), sizes)
        claims.append(is_shown(between + 0.3 * within, sizes))
    assert 0.02 < np.mean(claims) <= 0.07


def test_a_true_lead_is_mostly_found():
    rng = np.random.default_rng(72)
    studies = 0.1 + rng.normal(0, 0.05, (200, 10, 1)) + rng.normal(0, 0.15, (200, 10, 10))
    assert np.mean([is_shown(one.ravel(), [10] * 10) for one in studies]) >= 0.8


def test_a_rounding_error_in_every_scene_is_no_lead():
    assert not is_shown(np.full(20, 1e-9), [1] * 20)
