"""Times a cold study of the published size against decoding its inputs; exits 1 on a miss."""

import argparse
import csv
import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
import trimesh
from PIL import Image
from render_scenes import bumpy_sphere
from rooms import DOMAIN, Cost, apart, cost_of, pieces, write_scenes
from timing import report

from objecttwin import load_mesh
from objecttwin.captures.files.images import read_depth

FRAMES, ASSET_TRIANGLES = 300, 500_000
GENERATORS = {"tall": (0.8, 1.2, 0.9), "wide": (1.3, 0.8, 1.0)}
# Instances in each scene, the image's size, and the triangles of an instance and of its room.
REPLICA_LIKE = ((680, 1200), 25_000, 1_500_000)
SCANNET_LIKE = ((480, 640), 5_000, 170_000)
DOMAINS = {
    "large": ([15, 15, 15, 15, 14], *REPLICA_LIKE),
    "small": ([13, 13, 13, 12, 12], *SCANNET_LIKE),
    "few": ([14], *SCANNET_LIKE),
    "many": ([140], *SCANNET_LIKE),
}
STUDIES = {"published": ["large", "small"], "few": ["few"], "many": ["many"]}
PAPERS_PROTOCOL = {"scoring": {"fitted": False, "surface": False}}
DECODING_TARGET, PEAK_TARGET_GB, SCALING_TARGET = 3, 1.5, 11


def write_inputs(folder: Path, studies: Collection[str] = tuple(STUDIES)) -> None:
    ball = bumpy_sphere(ASSET_TRIANGLES).mesh
    for generator, scales in GENERATORS.items():
        mesh = trimesh.Trimesh(ball.vertices * scales, ball.faces, process=False)
        mesh.export(folder / f"{generator}.glb")
    for domain in (domain for study in studies for domain in STUDIES[study]):
        counts, shape, *triangles = DOMAINS[domain]
        for scene, instances in enumerate(counts):
            own = folder / "captures" / domain / str(scene)
            meshes = pieces(instances, triangles[0], triangles[1] + 20_000 * scene)
            # With noise of its own, or the store would give it another scene's scores.
            write_scenes(own, meshes, {"frames": FRAMES}, shape, seed=scene)
            for generator in GENERATORS:
                assets = folder / "assets" / generator / domain / str(scene)
                assets.mkdir(parents=True)
                for instance in range(2, instances + 2):
                    os.link(folder / f"{generator}.glb", assets / f"{instance}.glb")
    in_scene = {key: f"frames/{DOMAIN[key]}" for key in ("color", "depth", "poses")}
    capture = DOMAIN | in_scene | {"mesh": "mesh.ply", "intrinsics": "intrinsics.txt"}
    for name in studies:
        study = {
            "domains": {
                domain: capture | {"root": f"captures/{domain}"} for domain in STUDIES[name]
            },
            "generators": {
                one: {"assets": f"assets/{one}/{{domain}}/{{scene}}/{{instance}}.glb"}
                for one in GENERATORS
            },
        }
        (folder / f"{name}.yaml").write_text(json.dumps(study | PAPERS_PROTOCOL))
        (folder / f"{name}_in_full.yaml").write_text(json.dumps(study))


def read_rows(folder: Path, study: str, table: str) -> list[dict[str, str]]:
    with (folder / study / "tables" / f"{table}.csv").open() as file:
        return list(csv.DictReader(file))


def run(folder: Path, study: str) -> Cost:
    shutil.rmtree(folder / study, ignore_errors=True)
    arguments = ["run", str(folder / f"{study}.yaml"), "--results", str(folder / study)]
    cost = cost_of([sys.executable, "-m", "objecttwin", *arguments])
    visible = sum(
        int(row["n_visible"])
        for row in read_rows(folder, study, "availability")
        if row["endpoint"] == "anchor"
    )
    instances = sum(sum(DOMAINS[name][0]) for name in STUDIES[study.removesuffix("_in_full")])
    if visible != len(GENERATORS) * instances:
        raise SystemExit(f"only {visible} assets were scored in the study {study!r}")
    computed = len(list((folder / study / "store" / "score").glob("*/*/entry.json")))
    if computed != (len(GENERATORS) + 1) * instances:  # the scans too
        raise SystemExit(f"only {computed} scores were computed in the study {study!r}")
    return cost


def with_pillow(path: Path) -> None:
    with Image.open(path) as image:
        np.asarray(image)


def as_a_run_does(path: Path) -> None:
    read_depth(path, 1) if path.suffix == ".png" else with_pillow(path)


def decoding_s(folder: Path, decode: Callable[[Path], None] = with_pillow) -> float:
    """Once each: every depth image, the source views' photographs, every scan and asset."""
    images = {
        folder / "captures/{domain}/{scene}/frames/color/{frame}.jpg".format(**row)
        for row in read_rows(folder, "published", "frozen_views")
        if row["role"] == "source"
    }
    meshes = []
    for domain in STUDIES["published"]:
        images |= set(folder.glob(f"captures/{domain}/*/frames/depth/*.png"))
        meshes += [
            *folder.glob(f"captures/{domain}/*/mesh.ply"),
            *folder.glob(f"assets/*/{domain}/*/*"),
        ]
    start_s = time.process_time()
    for path in images:
        decode(path)
    for path in meshes:
        load_mesh(path)  # several times as fast as trimesh, so the stricter peer
    return time.process_time() - start_s


def against_decoding(folder: Path, rounds: int, in_full: bool) -> bool:
    costs, peers_s = [], []
    for _ in range(rounds):  # in turns, since a shared machine's speed drifts
        costs.append(run(folder, "published"))
        peers_s.append(decoding_s(folder))
    cpu_s, peer_s = fmean(cost.cpu_s for cost in costs), fmean(peers_s)
    peak_gb = max(cost.peak_gb for cost in costs)
    ratios = (one.cpu_s / peer for one, peer in zip(costs, peers_s, strict=True))
    print(f"10 scenes, 137 instances, 2 generators of {ASSET_TRIANGLES:,} triangles, cold:")
    print(f"  {cpu_s:.1f} s of CPU, against {peer_s:.1f} s to decode the inputs")
    print(f"  by round: {', '.join(f'{ratio:.2f}' for ratio in ratios)} times")
    is_fast = report("against decoding", cpu_s / peer_s, DECODING_TARGET, at_most=True)
    own_s = decoding_s(folder, as_a_run_does)
    print(f"  with the run's decoder of depth, that takes {own_s:.1f} s: {cpu_s / own_s:.1f} times")
    is_small = peak_gb < PEAK_TARGET_GB
    verdict = "ok" if is_small else "MISSED"
    print(f"  largest job {peak_gb:.2f} GB (under {PEAK_TARGET_GB}): {verdict}")
    if in_full:
        full = run(folder, "published_in_full")
        print(
            f"  with fitted and the surface measures, once: {full.cpu_s:.1f} s, "
            f"{full.cpu_s / peer_s:.1f} times decoding, {full.peak_gb:.2f} GB"
        )
    return is_fast and is_small


def scaling(folder: Path, rounds: int) -> bool:
    pairs_s = [(run(folder, "few").cpu_s, run(folder, "many").cpu_s) for _ in range(rounds)]
    few_s, many_s = map(fmean, zip(*pairs_s, strict=True))
    print(f"One scene: {few_s:.1f} s of CPU for 14 instances, and {many_s:.1f} s for 140")
    return report("ten times the instances", many_s / few_s, SCALING_TARGET, at_most=True)


def measure(folder: Path, rounds: int, only: str | None) -> bool:
    apart(partial(write_inputs, studies=["few", "published"] if only else STUDIES), folder)
    run(folder, "few")  # which compiles the kernels
    met = [against_decoding(folder, rounds, in_full=only != "decoding")]
    return all(met if only else [*met, scaling(folder, rounds)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="each time is the mean of this many")
    parser.add_argument(
        "--only",
        choices=["decoding", "published"],
        help="only the comparison with decoding; or that, and the same study once in full",
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if measure(Path(scratch), options.rounds, options.only) else 1)
