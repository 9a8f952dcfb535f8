"""A job's threads give the outcome of doing its instances in turn."""

import threading
import warnings
from contextlib import closing
from importlib import import_module

import numpy as np
import pytest
from support.rendering import lumpy_ball

from objecttwin.base.files import witness
from objecttwin.base.threads import in_order
from objecttwin.meshes import scanning
from objecttwin.meshes.simplifying import simplified

PATIENCE_S = 30


def test_results_keep_their_order_though_the_first_ends_last():
    last_ended = threading.Event()

    def work(item):
        assert last_ended.wait(PATIENCE_S) if item == 0 else True
        if item == 5:
            last_ended.set()
        return item * item

    assert [*in_order(work, range(6), 2)] == [0, 1, 4, 9, 16, 25]


def test_the_first_items_error_is_raised_though_a_later_one_failed_sooner():
    later_failed = threading.Event()

    def work(item):
        if item == 1:
            assert later_failed.wait(PATIENCE_S)
        if item == 2:
            later_failed.set()
        if item:
            raise ValueError(item)
        return "done"

    results = in_order(work, range(3), 3)
    assert next(results) == "done"
    with pytest.raises(ValueError, match="1"):
        next(results)


def test_closing_waits_for_what_has_begun_and_drops_the_rest():
    begun, ended = [], []

    def work(item):
        begun.append(item)
        threading.Event().wait(0.05 if item else 0)
        ended.append(item)

    with closing(in_order(work, range(1000), 2)) as results:
        next(results)
    assert sorted(begun) == sorted(ended) and len(begun) < 1000


def test_closing_drops_the_items_that_wait_for_memory():
    begun = []

    def work(item):
        begun.append(item)
        threading.Event().wait(0.05 if begun[0] != item else 0.01)

    with closing(in_order(work, range(8), 8, lambda _: 1)) as results:
        next(results)
    assert len(begun) < 8


@pytest.mark.filterwarnings("ignore:another thread's")
@pytest.mark.parametrize("only_warns", [False, True])
def test_parsing_a_mesh_turns_no_other_warning_into_an_error(monkeypatch, only_warns):
    def parse(*_, **__):
        warnings.warn("another thread's", DeprecationWarning, stacklevel=1)
        return np.ones(1)

    monkeypatch.setattr(scanning, "_ONLY_WARNS", only_warns)
    monkeypatch.setattr(np, "fromstring", parse)
    assert scanning.parse_numbers(b"1") == 1


def test_items_go_together_only_while_their_shares_of_the_memory_allow():
    at_work, seen, both_small = set(), {}, threading.Barrier(2, timeout=PATIENCE_S)
    shares = {"small": 0.4, "other small": 0.5, "huge": 3, "large": 0.7, "other large": 0.7}

    def work(item):
        at_work.add(item)
        if "small" in item:
            both_small.wait()
        threading.Event().wait(0.01)
        seen[item] = {*at_work}
        at_work.remove(item)

    for names in (["small", "other small"], ["large", "huge", "other large"]):
        [*in_order(work, names, 3, shares.get)]
    assert all(seen[item] == {item} for item in shares if "small" not in item)


def test_a_jobs_journal_hears_of_what_its_threads_write():
    token = witness.set(print)
    try:
        assert [*in_order(lambda _: witness.get(), range(2), 2)] == [print, print]
    finally:
        witness.reset(token)


def test_meshes_that_threads_simplify_at_once_stay_apart(monkeypatch):
    """The library loads a mesh into globals, and reads the result from them in a later call."""
    library = import_module("fast_simplification")
    simplify, at_work = library.simplify, threading.Lock()

    def watched(*arguments, **options):
        assert at_work.acquire(blocking=False)
        threading.Event().wait(0.05)
        try:
            return simplify(*arguments, **options)
        finally:
            at_work.release()

    monkeypatch.setattr(library, "simplify", watched)
    light = in_order(lambda mesh: simplified(mesh, 50), [lumpy_ball(2), lumpy_ball(2)], 2)
    assert all(len(mesh.faces) <= 50 for mesh in light)
