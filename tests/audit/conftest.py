import json

import numpy as np
import pytest
import trimesh
from PIL import Image
from support.tiny_study import TinyStudy, chair


@pytest.fixture(scope="session")
def whole(tmp_path_factory):
    """A finished study with every kind of input. A test leaves it as it found it."""
    study = TinyStudy(tmp_path_factory.mktemp("audit") / "a study é [1]")
    other = study.folder / "other"
    other.mkdir()
    for name, data in trimesh.exchange.gltf.export_gltf(chair(), merge_buffers=True).items():
        (other / name).write_bytes(data)
    document = json.loads((other / "model.gltf").read_bytes())
    (other / "model.gltf").write_text(json.dumps(document | {"images": [{"uri": "wood.png"}]}))
    (other / "crate.obj").write_text("mtllib crate.mtl\n" + chair().export(file_type="obj"))
    (other / "crate.mtl").write_text("newmtl wood\nmap_Kd wood.png\n")
    Image.fromarray(np.full((4, 4, 3), 90, np.uint8)).save(other / "wood.png")
    (other / "sheet.csv").write_text(
        "scene,instance,path,remark\na,chair_1,model.gltf,good\na,crate_1,crate.obj,\n"
        "b,chair_1,late.obj,to come\n"
    )
    (study.folder / "keep.csv").write_text(
        "scene,instance,reason\na,chair_1,whole\na,crate_1,whole\nb,chair_1,\nb,crate_1,\n"
    )
    (study.folder / "split.txt").write_text("# both\na\nb\n")
    study.content["domains"]["room"] |= {"instances": "keep.csv", "scenes": "split.txt"}
    study.content["generators"]["listed"] = {"assets": "other/sheet.csv", "up": "z"}
    study.run()
    return study
