"""Kernels load from numba's disk cache, whether or not its private names are as we know them."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from objecttwin.geometry.compiled.quick_cache import hasten_loading

SCRIPT = """
import sys
from numba import float64
from numba.core import caching
from objecttwin.geometry.compiled.compiling import kernel

def load_overload(self, signature, context):
    print("plain")
    context.refresh()
    return load(self, signature, context)

load = caching.Cache._load_overload
caching.Cache.load_overload = load_overload
exec(sys.argv[1])

@kernel(float64)
def twice(x):
    return 2 * x

print(twice(2.0), len(twice.stats.cache_hits))
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    (script := tmp_path_factory.mktemp("kernel") / "twice.py").write_text(SCRIPT)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(script.parent)}

    def run(change):
        command = [sys.executable, script, change]
        return subprocess.check_output(command, env=environment, text=True).split()

    assert run("") == ["4.0", "0"]
    return run


def test_a_cached_kernel_loads_the_quick_way(run):
    assert run("") == ["4.0", "1"]


@pytest.mark.parametrize(
    "change", ["del caching.Cache._load_overload", "caching.Cache._load_overload = lambda _: None"]
)
def test_it_loads_the_plain_way_when_a_private_name_is_absent_or_changed(run, change):
    assert run(change) == ["plain", "4.0", "1"]


def test_a_dispatcher_of_another_build_is_left_alone():
    hasten_loading(dispatcher := SimpleNamespace())
    assert not vars(dispatcher)
