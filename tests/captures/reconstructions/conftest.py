import shutil
from functools import cache

import pytest
from support.layouts_sfm import SCENE
from support.reconstructions import WRITERS

from objecttwin.captures.deriving.unit_search import best_stretch

_found = {}


@pytest.fixture(scope="session")
def kept(written, tmp_path_factory):
    """A layout's mapping, written once."""
    own = cache(lambda name: WRITERS[name](tmp_path_factory.mktemp(name)))
    return lambda name: own(name) if name in WRITERS else written(name)


@pytest.fixture(autouse=True)
def _search_each_capture_once(monkeypatch):
    def search(frames, depths_m):
        cameras = [(*one.camera_from_world.flat, *one.intrinsics.flat) for one in frames]
        if (key := (*cameras, *(one.tobytes() for one in depths_m))) not in _found:
            _found[key] = best_stretch(frames, depths_m)
        return _found[key]

    monkeypatch.setattr("objecttwin.captures.formats.reconstructions.units.best_stretch", search)


@pytest.fixture
def copied(kept, tmp_path):
    """A layout's mapping and its scene's folder, for a test to change."""

    def copy(name):
        root = shutil.copytree(kept(name)["root"], tmp_path / "captures")
        return kept(name) | {"root": str(root)}, root / SCENE

    return copy
