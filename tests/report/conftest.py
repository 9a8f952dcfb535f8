import shutil

import pytest
import trimesh
from support.tiny_study import TinyStudy, block, chair, write_asset


@pytest.fixture(scope="session")
def reported(tmp_path_factory):
    """A finished study with every kind of asset. Copy it before changing it."""
    study = TinyStudy(tmp_path_factory.mktemp("reported") / "study")
    del study.content["scoring"]
    floater = block((0.02, 0.02, 0.02), (0.9, 0, 1.6))
    write_asset(study.folder / "odd/a/chair_1.glb", trimesh.util.concatenate([chair(), floater]))
    (study.folder / "odd/a/crate_1.glb").write_bytes(b"")
    study.content["generators"] |= {
        "box": {"baseline": "box"},
        "odd": {"assets": "odd/{scene}/{instance}.glb", "mirrored": True, "remove_debris": True},
    }
    study.content["controls"] = [{"best_pose": {"cells": ["room/odd"]}}]
    del study.content["report"]
    study.run("report")
    return study


@pytest.fixture(scope="session")
def index(reported, tmp_path_factory):
    """The page, in a copy of the report's folder."""
    folder = tmp_path_factory.mktemp("é #1") / "copy"
    return shutil.copytree(reported.results / "report", folder) / "index.html"
