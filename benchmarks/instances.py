"""Measures instances from masks and from clicks against the demo's true ones; exits 1 on a miss.

Each room is fused from its depth, as a capture with no mesh is. A fused triangle truly belongs to
the object whose true surface is nearest. docs/instances.md has the method.
"""

import argparse
import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.spatial import KDTree

from objecttwin.base.packaged import DEMO_STUDY
from objecttwin.base.sheets import write_sheet
from objecttwin.captures import open_capture, parse_domain
from objecttwin.captures.instances.segmenting import sam, sheet
from objecttwin.captures.instances.segmenting.carrying import clicked_mask
from objecttwin.demo.walk import walk
from objecttwin.demo.writing import DOMAINS, demo_room, write_demo_data
from objecttwin.geometry.sampling import sample_surface
from objecttwin.render.cpu import CpuRenderer
from objecttwin.study.loading import load_study

TARGETS = {"masks": 0.9, "clicks": 0.85}
OFF_PX, MISSING_SHARE, MOST_CLICKS = 3, 0.2, 3
# A user leaves a mask alone whose IoU is this good.
GOOD_ENOUGH = 0.9
SAMPLES_PER_M2 = 20_000


class Room:
    """A demo room's truth: its objects' names, each frame's id image, and the true surfaces."""

    def __init__(self, folder: Path, domain: str, number: int) -> None:
        room, rng = demo_room(domain, number)
        self.scene, self.number = f"room_{number + 1}", number
        self.root = folder / "captures" / domain
        self.keys = load_study(DEMO_STUDY).domains[domain].model_dump(mode="json")
        self.keys |= {"root": str(self.root), "objects": None}
        self.names = list(room.pieces)
        shapes = [*(piece.placed() for piece in room.pieces.values()), *room.structure.values()]
        self.meshes = [shape.mesh() for shape in shapes]
        renderers = [CpuRenderer(mesh) for mesh in self.meshes]
        self.ids = []
        for camera in walk(room, rng):
            depths_m = np.full((len(renderers), camera.height, camera.width), np.inf, np.float32)
            for depth_m, renderer in zip(depths_m, renderers, strict=True):
                rows, columns, window_m = renderer.window(camera)
                depth_m[rows, columns] = window_m
            self.ids.append(depths_m.argmin(axis=0))
        self._owners = None

    def true_owners(self, mesh) -> np.ndarray:
        if self._owners is None:
            areas_m2 = (np.linalg.norm(one.area_normals(), axis=1).sum() for one in self.meshes)
            clouds = [
                sample_surface(one, int(SAMPLES_PER_M2 * area_m2)).points
                for one, area_m2 in zip(self.meshes, areas_m2, strict=True)
            ]
            owners = np.repeat(np.arange(len(clouds)), [len(cloud) for cloud in clouds])
            tree = KDTree(np.concatenate(clouds), balanced_tree=False)
            self._owners = owners[tree.query(mesh.vertices[mesh.faces].mean(axis=1))[1]]
        return self._owners

    def ious(self, **source: str) -> dict[str, float]:
        """Gives each object's IoU by area, through the study key given. One not found has 0."""
        scan = open_capture(parse_domain(self.keys | source), self.scene).read_scan()
        mesh, found = scan.scene_mesh, {one.id: one.mesh for one in scan.instances}
        owners, areas_m2 = self.true_owners(mesh), np.linalg.norm(mesh.area_normals(), axis=1)
        tree, ious = KDTree(mesh.vertices[mesh.faces].mean(axis=1)), {}
        for at, name in enumerate(self.names):
            taken = np.zeros(len(owners), bool)
            if name in found:
                taken[tree.query(found[name].vertices[found[name].faces].mean(axis=1))[1]] = True
            if (true := owners == at).any():
                ious[name] = areas_m2[taken & true].sum() / areas_m2[taken | true].sum()
        return ious

    def write_masks(self, folder: Path) -> str:
        """Grows, shrinks or shifts each mask by 3 pixels, and drops a fifth of them."""
        rng = np.random.default_rng(self.number)
        for at, name in enumerate(self.names):
            (folder / name).mkdir(parents=True, exist_ok=True)
            seen = [frame for frame, ids in enumerate(self.ids) if (ids == at).any()]
            for frame in rng.permutation(seen)[round(MISSING_SHARE * len(seen)) :]:
                mask, fault, angle = (
                    self.ids[frame] == at,
                    rng.integers(3),
                    rng.uniform(0, 2 * np.pi),
                )
                if fault == 0:
                    mask = ndimage.distance_transform_edt(~mask) <= OFF_PX
                elif fault == 1:
                    mask = ndimage.distance_transform_edt(mask) > OFF_PX
                else:
                    shift = np.rint(OFF_PX * np.array([np.cos(angle), np.sin(angle)]))
                    mask = ndimage.shift(mask, shift, order=0, mode="nearest")
                Image.fromarray(mask).save(folder / name / f"{frame}.png")
        return str(folder / "{instance}" / "*.png")

    def write_clicks(self, path: Path) -> str:
        """Clicks where an object shows largest and uncut: its middle, then the worst fault."""
        frames = open_capture(parse_domain(self.keys | {"objects": "objects/*"}), self.scene).frames
        segmenter, rows = sam.Sam(sam.fetch()), []
        for at, name in enumerate(self.names):
            masks = [ids == at for ids in self.ids]
            sizes = [
                (mask.any() and mask[1:-1, 1:-1].sum() == mask.sum(), mask.sum()) for mask in masks
            ]
            frame = frames[max(range(len(masks)), key=sizes.__getitem__)]
            true, propose = masks[frame.id], segmenter(frame.read_color())
            has_depth, mask, clicks = frame.read_depth().values > 0, np.zeros_like(true), []
            while (
                len(clicks) < MOST_CLICKS
                and (mask & true).sum() < GOOD_ENOUGH * (mask | true).sum()
            ):
                faults = (np.pad(fault, 1) for fault in (true & ~mask, mask & ~true))
                inward = sum(map(ndimage.distance_transform_edt, faults))[1:-1, 1:-1] * has_depth
                y, x = map(int, np.unravel_index(inward.argmax(), inward.shape))
                clicks.append(sheet.Click(frame.id, (x, y), None, not true[y, x]))
                mask = clicked_mask(propose, sheet.prompts_of(clicks)[frame.id])
                place = {"scene": self.scene, "instance": name, "frame": frame.id}
                rows.append(place | {"x": x, "y": y, "negative": not true[y, x]})
        write_sheet(path, [*sheet.REQUIRED, "negative"], rows)
        return str(path)


def measure(folder: Path, first: int, rooms: int, sources: list[str]) -> bool:
    if not (folder / "captures" / DOMAINS[-1] / f"room_{first + rooms}").is_dir():
        write_demo_data(folder, scenes=rooms, first=first)
    every = defaultdict(list)
    for number in range(first, first + rooms):
        for domain in DOMAINS:
            room, stem = Room(folder, domain, number), folder / f"{domain}_{number + 1}"
            for source in sources:
                if source == "masks":
                    ious = room.ious(masks=room.write_masks(stem))
                else:
                    ious = room.ious(clicks=room.write_clicks(stem.with_suffix(".csv")))
                every[source] += ious.values()
                shown = json.dumps({name: round(iou, 2) for name, iou in ious.items()})
                print(f"{domain}/{room.scene}, {source}: {shown}", flush=True)
    is_met = {source: np.mean(ious) >= TARGETS[source] for source, ious in every.items()}
    for source, ious in every.items():
        print(
            f"  {source}: mean IoU {np.mean(ious):.3f} (at least {TARGETS[source]}), median "
            f"{np.median(ious):.3f}, least {min(ious):.2f}, of {len(ious)} objects: "
            f"{'ok' if is_met[source] else 'MISSED'}"
        )
    return all(is_met.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=20, help="the demo's own rooms are 0 to 4")
    parser.add_argument("--rooms", type=int, default=2, help="of each domain")
    parser.add_argument("--sources", nargs="+", choices=[*TARGETS], default=[*TARGETS])
    parser.add_argument("--folder", type=Path, help="where to keep the rooms")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (asked.folder or Path(scratch)).absolute()
        sys.exit(not measure(folder, asked.first, asked.rooms, asked.sources))
