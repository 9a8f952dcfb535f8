"""Clicks are carried through the views. A stand-in segments, but in the last test."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from support import layouts_room as room
from support.clicking import SCENE, ByColour, middle_of, overlap, true_ids, unlabelled
from support.layouts import as_domain, open_only
from support.layouts_files import put
from support.layouts_phones import SCANNETPP_SCENE
from support.tiny_study import read_rows, run_in_process

from objecttwin.base.errors import InputError
from objecttwin.captures.instances.segmenting import sam
from objecttwin.captures.instances.segmenting.carrying import clicked_mask
from objecttwin.captures.instances.segmenting.embeddings import EmbeddingCache
from objecttwin.captures.instances.segmenting.prompts import Prompt, Proposal
from objecttwin.geometry.mesh import Mesh
from objecttwin.measures.encoders import Checkpoint
from objecttwin.twin.nodes import rest_of_scan

HEADER = "scene,instance,frame,x,y,x2,y2,negative,label"


@pytest.fixture(scope="module")
def domain(tmp_path_factory):
    return unlabelled(tmp_path_factory.mktemp("unlabelled"))


@pytest.fixture
def stand_in(monkeypatch, tmp_path):
    segmenter = ByColour()
    (tmp_path / "weights").mkdir()
    monkeypatch.setattr(sam, "require_installed", lambda: None)
    monkeypatch.setattr(sam, "fetch", lambda: Checkpoint(tmp_path / "weights", "first"))
    monkeypatch.setattr(sam, "Sam", lambda _: segmenter)
    return segmenter


def row(name, label, frame, rest=""):
    x, y = middle_of(label, frame)
    return f"{name},{frame},{x},{y}{rest}"


def write_clicks(folder, *rows):
    return str(put(folder / "clicks.csv", "\n".join([HEADER, *(f"{SCENE},{one}" for one in rows)])))


def test_a_click_or_a_box_finds_the_sides_that_its_frame_does_not_see(domain, stand_in, tmp_path):
    v, u = np.nonzero(true_ids(6) == room.LABELS.index("chair"))
    box = f"seat,6,{u.max()},{v.max()},{u.min()},{v.min()},,chair"
    clicks = write_clicks(tmp_path, row("bench_1", "bench", 0), row("jar_1", "jar", 0), box)
    instances = open_only(domain, clicks=clicks).read_scan().instances
    assert [one.label for one in instances] == ["bench", "jar", "chair"]
    for one in instances:
        pure, whole = overlap(one.mesh, one.label)
        assert (pure > 0.9, whole > 0.85) == (True, True), (one.id, pure, whole)
        assert np.array_equal(one.mask_in(5), true_ids(5) == room.LABELS.index(one.label))
    assert stand_in.encoded <= len(room.TRACKED)


def test_only_so_many_frames_are_encoded(domain, stand_in, tmp_path):
    clicks = write_clicks(tmp_path, row("chair_1", "chair", 5))
    open_only(domain, clicks=clicks, click_frames=2).read_scan()
    assert stand_in.encoded == 3


def test_a_negative_click_takes_a_part_away(domain, stand_in, tmp_path):
    both = [row("thing", "bench", 0), row("thing", "jar", 0)]
    for rows, has_jar in ((both, True), ([*both, row("thing", "jar", 0, ",,,yes")], False)):
        (thing,) = open_only(domain, clicks=write_clicks(tmp_path, *rows)).read_scan().instances
        assert (overlap(thing.mesh, "jar")[1] > 0.5) == has_jar


def test_an_object_gives_up_what_was_clicked_as_another(domain, stand_in, tmp_path, monkeypatch):
    def greedy(photograph):
        """Takes the jar with the bench, unless it is told not to."""
        propose, jar = stand_in(photograph), (photograph == room.PALETTE[3]).all(axis=2)
        bench = (photograph == room.PALETTE[2]).all(axis=2)
        return lambda prompt: [
            one._replace(mask=one.mask | jar)
            if (one.mask & bench).any() and not prompt.off
            else one
            for one in propose(prompt)
        ]

    monkeypatch.setattr(sam, "Sam", lambda _: greedy)
    rows = [row("bench", "bench", 0), row("jar", "jar", 0)]
    for count, is_taken in ((1, True), (2, False)):
        scan = open_only(domain, clicks=write_clicks(tmp_path, *rows[:count])).read_scan()
        assert scan.instances[0].mask_in(0)[middle_of("jar", 0)[::-1]] == is_taken


def test_bad_rows_are_told_on_every_run_and_the_revision_is_in_the_key(
    domain, stand_in, tmp_path, monkeypatch
):
    y, x = np.argwhere(true_ids(0) < 0)[0]
    bad = ["off,0,160,5", f"sky,0,{x},{y}", "lost,3,50,50", "chair_1,0,left,5", "flat,0,9,9,9,30"]
    clicks = write_clicks(tmp_path, row("chair_1", "chair", 6), *bad)
    study = put(tmp_path / "study.yaml", {"domains": {"room": domain | {"clicks": clicks}}})
    causes = ["is off frame 0", "on no depth", "no posed frame 3", "x is 'left'", "is empty"]

    def run(results):
        computed = run_in_process(study, results, "inventory", store=tmp_path / "store").computed
        records = [json.loads(path.read_bytes()) for path in results.glob("provenance/**/*.json")]
        by_step = {record["job"].partition("/")[0]: record for record in records}
        told = [note for note in by_step["inventory"]["warnings"] if "clicks.csv" in note]
        for line, (note, cause) in enumerate(zip(told, causes, strict=True), 3):
            assert f"clicks.csv, line {line}: " in note and cause in note
        return any(one.startswith("freeze") for one in computed), by_step["freeze"]

    is_computed, record = run(tmp_path / "first")
    assert is_computed and clicks in {one["path"] for one in record["sources"].values()}
    assert record["entries"][""]["settings"]["segmenter"]["revision"] == "first"
    reasons = {
        r["instance"]: r["reason"] for r in read_rows(tmp_path / "first/tables/inventory.parquet")
    }
    assert reasons["chair_1"] is None and reasons["sky"].startswith("clicks.csv, line 4: ")
    assert not run(tmp_path / "again")[0]
    monkeypatch.setattr(sam, "fetch", lambda: Checkpoint(tmp_path / "weights", "second"))
    assert run(tmp_path / "newer")[0]


@pytest.mark.parametrize("content", [None, "", HEADER, f"{HEADER}\nelsewhere,mug,0,5,5"])
def test_a_scene_with_no_clicks_points_to_the_page(domain, tmp_path, content):
    if content is not None:
        put(tmp_path / "clicks.csv", content)
    with pytest.raises(InputError, match=r"clicks\.csv: .*objecttwin label"):
        open_only(domain, clicks=str(tmp_path / "clicks.csv"))


def test_the_twins_scan_needs_no_segmenter(domain, stand_in, tmp_path):
    clicked = as_domain(domain, clicks=write_clicks(tmp_path, row("chair_1", "chair", 5)))
    chair = room.surface("chair")
    rest = rest_of_scan(clicked, SCENE, {"chair_1": Mesh(chair.vertices, chair.triangles)})
    assert len(rest.surface.mesh.faces) == len(room.surface().triangles) - len(chair.triangles)
    assert stand_in.encoded == 0


@pytest.mark.parametrize(
    ("scores", "size"), [((0.8, 0.9, 0.95), 3), ((0.59, 0.9, 0.98), 2), ((0.2, 0.3, 0.4), 1)]
)
def test_a_click_takes_the_largest_mask_that_is_not_doubtful(scores, size):
    proposals = [Proposal(score, np.arange(3)[None] < 3 - at) for at, score in enumerate(scores)]
    assert clicked_mask(lambda _: proposals, Prompt(((0, 0),))).sum() == size


def test_the_cache_drops_the_least_recently_used_and_survives_damage(tmp_path):
    cache, embedding = EmbeddingCache(tmp_path, most_bytes=5000), [np.arange(1000, dtype="f2")]
    for age, key in enumerate("ab"):
        cache.put(key, embedding)
        os.utime(tmp_path / f"{key}.npz", (age, age))
    assert np.array_equal(cache.get("a"), embedding)
    cache.put("c", embedding)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.npz", "c.npz"]
    content = (tmp_path / "a.npz").read_bytes()
    put(tmp_path / "a.npz", content[:1000] + bytes(10) + content[1010:])
    assert cache.get("a") is None
    EmbeddingCache(Path(tmp_path, "c.npz", "unwritable")).put("a", embedding)


def test_sam_finds_the_chair_and_encodes_its_frame_once(tmp_path, monkeypatch):
    try:
        checkpoint = sam.fetch(may_download=False)
    except InputError as error:
        pytest.skip(str(error))
    monkeypatch.setenv("OBJECTTWIN_CACHE", str(tmp_path))
    segmenter, true = sam.Sam(checkpoint), true_ids(6) == room.LABELS.index("chair")
    prompt = Prompt((middle_of("chair", 6),))
    mask = clicked_mask(segmenter(room.color(6)), prompt)
    assert (mask & true).sum() > 0.75 * (mask | true).sum()
    monkeypatch.delattr(sam.Sam, "_encode")
    assert np.array_equal(clicked_mask(segmenter(room.color(6)), prompt), mask)


def test_a_click_on_a_video_finds_its_object(written, stand_in, tmp_path):
    x, y = (2 * at for at in middle_of("chair", 6))  # the video is twice the room's size
    clicks = put(tmp_path / "clicks.csv", f"{HEADER}\n{SCANNETPP_SCENE},chair_1,6,{x},{y}")
    (chair,) = open_only(written("scannetpp"), clicks=clicks).read_scan().instances
    assert min(overlap(chair.mesh, "chair")) > 0.7
