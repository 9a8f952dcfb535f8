from functools import cache

import pytest
from support.layouts import LAYOUTS


@pytest.fixture(scope="session")
def written(tmp_path_factory):
    """A layout's domain mapping, written once. For tests that change no file."""
    return cache(lambda name: LAYOUTS[name](tmp_path_factory.mktemp(name)))
