"""Sparing a test the computations that an earlier test in this process has made."""

import shutil
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from objecttwin.jobs.store import Store

# Not a generator's or a control's work, which tests watch through stand-ins.
_STEPS = {"freeze", "finding", "inventory", "score", "cell", "tables", "pictures", "report"}
_kept = cache(TemporaryDirectory)


@contextmanager
def recalling():
    """Fills a new store entry with the files that its key was given before, in any store.

    The store, the records and the log are as if it had been computed. So this is no use to a test
    that patches a step, or that compares two computations of one result.
    """
    fetch = Store.fetch

    def recalled(store, recipe, compute, what):
        def once(folder):
            if (kept := Path(_kept().name, recipe.key)).exists():
                shutil.copytree(kept, folder, dirs_exist_ok=True)
            else:
                compute(folder)
                shutil.copytree(folder, kept)

        return fetch(store, recipe, once if recipe.step in _STEPS else compute, what)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Store, "fetch", recalled)
        yield
