import numpy as np
import pytest
from support.tiny_study import (
    Y_UP_FROM_Z_UP,
    TinyStudy,
    block,
    chair,
    frames_domain,
    furniture,
    write_scene,
)


@pytest.fixture(scope="session")
def ran(tmp_path_factory):
    """A study that has run with every endpoint that needs no model, laid out like the demo."""
    study = TinyStudy(tmp_path_factory.mktemp("api"), scenes=["room_1"])
    post = block((0.1, 0.1, 1.2), (-0.3, -0.6, 0.6))  # so that the recorded depth hides something
    write_scene(study.folder / "captures/room_1", furniture(), occluders=[post])
    study.assets = study.folder / "demo/assets/true_mesh/clean/room_1"
    study.assets.parent.mkdir(parents=True)
    (study.folder / "assets/room_1").rename(study.assets)
    painted = chair(0.3).apply_transform(Y_UP_FROM_Z_UP)
    painted.visual.vertex_colors = np.random.default_rng(0).integers(0, 256, (24, 3), np.uint8)
    painted.export(study.assets / "chair_1.glb")
    study.content |= {
        "scoring": {"color": True},
        "domains": {"clean": frames_domain(whole_scans=True)},
        "generators": {"made": {"assets": "demo/assets/true_mesh/clean/{scene}/{instance}.glb"}},
        "protocol": {"views": 3, "occlusion": "others"},
        "controls": {"hybrid": {}, "one_view_fit": {"hypotheses": 8}, "best_stretch": {}},
    }
    study.run()
    return study
