"""`cast_orient`, and the image encoders that it uses."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from support.planted_orientations import angle_deg, plant, textured_chair
from support.random_clip import save_random_clip
from support.tiny_study import TinyStudy

from objecttwin.base.errors import InputError
from objecttwin.controls import cast_orient_search
from objecttwin.controls.cast_orient import CONTROL, CastOrientSettings
from objecttwin.controls.cast_orient_search import GRID_DEG, PATCHES_ACROSS, orient
from objecttwin.controls.interface import Context, Failure
from objecttwin.geometry.transforms import transform_points, unit
from objecttwin.measures import encoders
from objecttwin.meshes.appearance import Material
from objecttwin.study.loading import load_study

DINO = "facebook/dinov2-small"
IMAGES = list(np.random.default_rng(0).integers(0, 256, (3, 32, 32, 3), np.uint8))


class RawPixels:
    """In an encoder's place, so that geometry is tested without one."""

    candidate_sets = 0

    def embed(self, images):
        self.candidate_sets += len(images) == len(GRID_DEG)
        small = [Image.fromarray(image).resize((2 * PATCHES_ACROSS,) * 2) for image in images]
        patches = np.reshape(small, (-1, PATCHES_ACROSS, 2, PATCHES_ACROSS, 6)).swapaxes(2, 3)
        return np.float32(unit(patches.reshape(len(images), -1, 12) - 100.5))


@pytest.fixture(scope="module")
def transformers():
    pytest.importorskip("torch", exc_type=ImportError)
    return pytest.importorskip("transformers", exc_type=ImportError)


@pytest.fixture(scope="module")
def dino(transformers):
    try:
        return encoders.fetch(DINO)
    except InputError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def random_clip(transformers, tmp_path_factory):
    """A small model of CLIP's design with random weights, and its folder."""
    folder = tmp_path_factory.mktemp("random")
    return save_random_clip(folder), folder


@pytest.fixture
def study(tmp_path):
    study = TinyStudy(tmp_path, scenes=["a"])
    study.recalls = True  # only controls are patched
    return study


def with_encoder(study, encoder, **more):
    study.content["controls"] = [{"cast_orient": {"encoder": encoder, **more}}]
    return study


def test_the_off_axis_ray_and_the_quarter_turns_are_undone(monkeypatch):
    monkeypatch.setattr(cast_orient_search, "_RENDER_PX", 96)
    surface, encoder = textured_chair(), RawPixels()
    plants = [plant(surface, seed, 0, (20, 24), (3.5, 3.6)) for seed in range(4)]
    assert {one.case.images.crop["quarter_turns"] for one in plants} == {0, 1, 2, 3}

    for one, pose in zip(plants, orient([one.case for one in plants], encoder), strict=True):
        assert angle_deg(one.world_from_asset, pose.world_from_asset) < 4
        assert 17 < pose.evidence["off_axis_deg"] < 27
        if abs(one.grid_deg[1]) < 90:  # at a pole, several triples name one rotation
            told = [pose.evidence[f"{name}_deg"] for name in ("roll", "elevation", "azimuth")]
            assert tuple(told) == one.grid_deg

        anchored, found = one.case.placed["anchor"], pose.world_from_asset
        centroid = np.zeros((1, 3))
        np.testing.assert_allclose(
            transform_points(found, centroid), transform_points(anchored, centroid), atol=1e-8
        )
        turn = found[:3, :3] @ np.linalg.inv(anchored[:3, :3])
        np.testing.assert_allclose(turn @ turn.T, np.eye(3), atol=1e-9)
        assert pose.evidence["turn_from_anchor_deg"] == pytest.approx(
            angle_deg(anchored, found), abs=0.01
        )
    assert encoder.candidate_sets == 1


def test_only_assets_that_look_the_same_share_pictures(monkeypatch):
    monkeypatch.setattr(cast_orient_search, "_RENDER_PX", 32)
    case, encoder = plant(textured_chair(), 0).case, RawPixels()
    red = replace(case, appearance=replace(case.appearance, materials=(Material((1, 0, 0, 1)),)))
    empty = replace(case, images=replace(case.images, cutout=np.zeros((1, 1, 4), np.uint8)))
    first, second, third, fourth = orient([case, red, case, empty], encoder)
    assert encoder.candidate_sets == 2
    assert first.evidence == third.evidence != second.evidence
    assert fourth == Failure("the source crop is empty")


def test_dinov2_finds_planted_orientations(dino):
    surface, settings = textured_chair(), CastOrientSettings(encoder=DINO)
    plants = [plant(surface, seed) for seed in range(10)]
    context = Context(fetched=CONTROL.fetch(settings))
    poses = CONTROL.run([one.case for one in plants], settings, context)
    errors = [angle_deg(a.on_grid, b.world_from_asset) for a, b in zip(plants, poses, strict=True)]
    assert np.mean(np.less(errors, 50)) >= 0.8
    assert CONTROL.identity(settings, context) == {"encoder": DINO, "revision": dino.revision}
    assert len(bytes.fromhex(dino.revision)) == 20


@pytest.mark.parametrize("kind", ["dino", "random_clip"])
def test_embeddings_are_the_models_own(kind, request, transformers):
    import torch

    if kind == "dino":
        folder = request.getfixturevalue(kind).folder
        model = tower = transformers.AutoModel.from_pretrained(folder)
        side, across, mean, std = 224, 16, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
    else:
        model, folder = request.getfixturevalue(kind)
        tower, side, across, mean, std = model.vision_model, 32, 4, (0.4, 0.5, 0.6), (0.2, 0.3, 0.4)
    image = np.asarray(Image.fromarray(IMAGES[0]).resize((side, side)))
    values = torch.tensor((image / 255 - mean) / std).float().permute(2, 0, 1)[None]
    with torch.no_grad():
        output = tower(values, output_hidden_states=True)
        middle = output.hidden_states[len(output.hidden_states) // 2][:, 1:]
        if kind == "dino":
            whole, middle = output.last_hidden_state[:, 0], model.layernorm(middle)
        else:
            whole = model(torch.tensor([[0, 1]]), values).image_embeds

    wider = np.pad(image, ((0, 0), (8, 8), (0, 0)))
    found = encoders.ImageEncoder(folder).embed([wider])
    np.testing.assert_allclose(found, unit(whole.numpy()), atol=1e-4)
    found = encoders.PatchEncoder(folder, across).embed([image])
    np.testing.assert_allclose(found, unit(middle.numpy()), atol=1e-4)


def test_threads_change_no_bit(dino):
    one, three = (encoders.PatchEncoder(dino.folder, 8, n).embed(IMAGES) for n in (1, 3))
    np.testing.assert_array_equal(one, three)


def test_a_study_with_an_encoder_in_a_folder(study, random_clip, monkeypatch):
    monkeypatch.setattr(cast_orient_search, "_RENDER_PX", 32)
    study.asset("a", "crate_1").unlink()
    folder = shutil.copytree(random_clip[1], study.folder / "models" / "mine")
    with_encoder(study, "models/mine").run()

    chair, crate = study.table("instances", endpoint="cast_orient")
    assert (chair["status"], crate["status"]) == ("visible", "missing")
    (record,) = study.results.rglob("provenance/control/cast_orient/**/*.json")
    revision = json.loads(record.read_bytes())["control"]["revision"]
    assert revision.startswith("sha256:") and revision == encoders.fetch(random_clip[1]).revision

    def recomputed():
        return [what for what in study.run().computed if what.startswith("control")]

    folder = folder.rename(study.folder / "moved [é]")
    with_encoder(study, folder.name)
    assert not recomputed()
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    assert recomputed()


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.safetensors", None, "has no model.safetensors"),
        ("preprocessor_config.json", None, "has no preprocessor_config.json"),
        ("model.safetensors", lambda old: old[:1000], "does not load"),
        ("model.safetensors", lambda old: old.replace(b"visual_pro", b"visual_xxx"), "lack visual"),
        ("config.json", lambda old: old[:20], "cannot be read"),
        ("config.json", lambda old: b'{"model_type": "bert"}', "of type 'bert'"),
    ],
)
def test_a_damaged_model_is_named(random_clip, tmp_path, name, change, message):
    path = shutil.copytree(random_clip[1], tmp_path / "model") / name
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    with pytest.raises(InputError, match=message):
        encoders.ImageEncoder(path.parent)


def test_a_cached_model_needs_no_network_and_an_absent_one_is_named(dino, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert encoders.fetch(DINO) == encoders.fetch(DINO, dino.revision) == dino
    with pytest.raises(InputError, match=r"'nobody/nothing' cannot be had .*disabled.* a folder"):
        encoders.fetch("nobody/nothing")


def test_a_missing_extra_is_one_line_before_any_work(study, monkeypatch):
    monkeypatch.setattr(encoders, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r'^.*needs torch.*pip install "\.\[controls\]"$'):
        with_encoder(study, DINO).run()
    assert not (study.results / "frozen").exists()


def test_how_an_encoder_is_typed(study):
    def parsed(typed, **more):
        return load_study(with_encoder(study, typed, **more).save()).controls.cast_orient.encoder

    assert parsed(f" {DINO} ") == parsed(f"https://huggingface.co/{DINO}") == DINO
    assert parsed("./absent") == study.folder / "absent"
    assert parsed("assets\\a") == parsed("assets/a") == study.folder / "assets" / "a"
    with pytest.raises(InputError, match="a folder, which has no `revision`"):
        parsed("assets/a", revision="main")


def test_a_gpu_gives_the_cpus_embeddings(random_clip, monkeypatch):
    import torch

    if not torch.cuda.is_available():
        pytest.skip("torch finds no CUDA GPU")
    on_gpu = encoders.PatchEncoder(random_clip[1], PATCHES_ACROSS)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    on_cpu = encoders.PatchEncoder(random_clip[1], PATCHES_ACROSS)
    assert (on_gpu.device, on_cpu.device) == ("cuda", "cpu")
    np.testing.assert_allclose(on_gpu.embed(IMAGES * 15), on_cpu.embed(IMAGES * 15), atol=1e-5)
