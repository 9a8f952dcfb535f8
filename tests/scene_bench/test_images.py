"""Cameras, our own renders, and the two image metrics."""

import json

import numpy as np
import pytest
from PIL import Image
from support.box_scenes import THREE, box, save, similarity
from support.random_clip import save_random_clip

from objecttwin.base.errors import InputError

PHOTOMETRIC = ("photometric_loss",)
CAMERA = {"yfov_deg": np.degrees(2 * np.arctan(0.4)), "aspect": 1.5}


def render(bench, role="truth", model="m"):
    return Image.open(bench.out / "samples" / model / "a" / "renders" / f"{role}_0.png")


def test_the_loss_of_a_black_square_that_is_out_of_place(bench):
    """The camera sees 12 by 8 at z = 0, so a unit there is 5 of 60 by 40 pixels."""
    for model, x in (("gt", -3), ("m", 3)):
        square = box((x, 2, 0), (2, 2, 0)) | {"colour": (0, 0, 0)}
        save(bench.root / model / "a", [square], camera=model == "gt")
    assert bench.run({"alignment": "none"}, PHOTOMETRIC) is None
    expected = np.full((40, 60, 3), 255)
    expected[5:15, 10:20] = 0
    assert (np.asarray(render(bench)) == expected).all()
    assert bench.value("photometric_loss") == pytest.approx(100 * 200 / 2400)
    assert bench.rows()["m", "a"]["renderer"] == "builtin"


def test_colours_decide_between_a_symmetric_layouts_fits(bench):
    boxes = [box((x, y, 0), colour=x + 1 + (y > 0)) for x in (-1, 1) for y in (-1, 1)]
    save(bench.root / "gt" / "a", boxes, camera=True)
    for seed in range(4):
        save(bench.root / f"m{seed}" / "a", boxes[seed:] + boxes[:seed], similarity(seed))
    assert bench.run({}, PHOTOMETRIC) is None
    assert [float(row["photometric_loss"]) for row in bench.rows().values()] == [0] * 4


def test_the_camera_is_the_files_own_else_the_metadatas(bench):
    def picture(own, camera):
        truth = save(bench.root / "gt" / "a", THREE, camera=own)
        truth.with_name("metadata.json").write_text(json.dumps({"camera": camera}), "utf-16")
        return bench.run({}, PHOTOMETRIC) or render(bench).tobytes()

    save(bench.root / "m" / "a", THREE)
    behind = CAMERA | {"position": [0, 0, -10], "look_at": [0, 0, 0]}
    matrix = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 10], [0, 0, 0, 1]]
    own = picture(True, behind)
    assert picture(False, behind | {"position": [0, 0, 10]}) == own
    assert picture(False, CAMERA | {"matrix_world": matrix}) == own
    assert picture(False, behind) != own
    assert "has no camera" in picture(False, None)
    assert "needs a direction" in picture(False, behind | {"position": [0, 10, 0]})
    assert "cannot be read" in picture(False, {"position": [0, 0, 1]})
    assert bench.run() is None  # geometry needs none


def test_n_clip_is_what_transformers_gives(bench, tmp_path):
    torch = pytest.importorskip("torch", exc_type=ImportError)
    transformers = pytest.importorskip("transformers", exc_type=ImportError)
    model = save_random_clip(tmp_path / "random clip")
    save(bench.root / "gt" / "a", THREE, camera=True)
    save(bench.root / "m" / "a", [box((0, 0, 0), (4, 4, 4))])
    save(bench.root / "same" / "a", THREE)
    assert (
        bench.run({"clip_model": "random clip", "alignment": "none", "resolution": 48}, ["all"])
        is None
    )

    settings = json.loads((tmp_path / "random clip" / "preprocessor_config.json").read_text())
    processor = transformers.CLIPImageProcessor(size=32, **settings)
    pixels = processor([render(bench), render(bench, "prediction")], return_tensors="pt")
    with torch.no_grad():
        a, b = model(torch.tensor([[0]]), pixels["pixel_values"]).image_embeds
    assert bench.value("n_clip") == pytest.approx(10 * (1 - float(a @ b)), rel=1e-3)
    assert bench.value("n_clip") > 0.001
    assert bench.value("n_clip", "same") == 0


def test_a_clip_model_that_is_not_here_is_an_error_and_is_not_downloaded(bench, monkeypatch):
    hub = pytest.importorskip("huggingface_hub", exc_type=ImportError)
    pytest.importorskip("transformers", exc_type=ImportError)
    asked = []

    def not_cached(_name, local_files_only, **_):
        asked.append(local_files_only)
        raise OSError("not cached")

    monkeypatch.setattr(hub, "snapshot_download", not_cached)
    for model in ("gt", "m"):
        save(bench.root / model / "a", THREE, camera=True)
    with pytest.raises(InputError, match="hf download openai/clip-vit-base-patch32"):
        bench.run({}, ["n_clip"])
    assert set(asked) == {True}
