"""Times a cold study of the published size against decoding its inputs; exits 1 on a miss."""

import argparse
import csv
import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

import numpy as np
import trimesh
from PIL import Image
from render_scenes import bumpy_sphere
from rooms import DOMAIN, Cost, apart, cost_of, pieces, write_scenes
from timing import report

from objecttwin import load_mesh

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
DECODING_TARGET, PEAK_TARGET_GB, SCALING_TARGET = 4, 1.5, 11


def write_inputs(folder: Path) -> None:
    ball = bumpy_sphere(ASSET_TRIANGLES).mesh
    for generator, scales in GENERATORS.items():
        mesh = trimesh.Trimesh(ball.vertices * scales, ball.faces, process=False)
        mesh.export(folder / f"{generator}.glb")
    for domain, (counts, shape, *triangles) in DOMAINS.items():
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
    for name, domains in STUDIES.items():
        study = {
            "domains": {domain: capture | {"root": f"captures/{domain}"} for domain in domains},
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


def decoding_s(folder: Path) -> float:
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
        with Image.open(path) as image:
            np.asarray(image)
    for path in meshes:
        load_mesh(path)  # several times as fast as trimesh, so the stricter peer
    return time.process_time() - start_s


def measure(folder: Path, rounds: int) -> bool:
    apart(write_inputs, folder)
    run(folder, "few")  # which compiles the kernels
    costs, peers_s = {study: [] for study in STUDIES}, []
    for _ in range(rounds):  # in turns, since a shared machine's speed drifts
        for study in ("few", "many", "published"):
            costs[study].append(run(folder, study))
        peers_s.append(decoding_s(folder))
    mean_s = {study: fmean(cost.cpu_s for cost in own) for study, own in costs.items()}
    cpu_s, peer_s = mean_s["published"], fmean(peers_s)
    peak_gb = max(cost.peak_gb for cost in costs["published"])
    ratios = (one.cpu_s / peer for one, peer in zip(costs["published"], peers_s, strict=True))
    print(f"10 scenes, 137 instances, 2 generators of {ASSET_TRIANGLES:,} triangles, cold:")
    print(f"  {cpu_s:.1f} s of CPU, against {peer_s:.1f} s to decode the inputs")
    print(f"  by round: {', '.join(f'{ratio:.2f}' for ratio in ratios)} times")
    met = [report("against decoding", cpu_s / peer_s, DECODING_TARGET, at_most=True)]
    met.append(peak_gb < PEAK_TARGET_GB)
    print(
        f"  largest job {peak_gb:.2f} GB (under {PEAK_TARGET_GB}): {'ok' if met[-1] else 'MISSED'}"
    )
    in_full = run(folder, "published_in_full")
    print(
        f"  with fitted and the surface measures, once: {in_full.cpu_s:.1f} s, "
        f"{in_full.cpu_s / peer_s:.1f} times decoding, {in_full.peak_gb:.2f} GB"
    )
    few_s, many_s = mean_s["few"], mean_s["many"]
    print(f"One scene: {few_s:.1f} s of CPU for 14 instances, and {many_s:.1f} s for 140")
    met.append(report("ten times the instances", many_s / few_s, SCALING_TARGET, at_most=True))
    return all(met)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="each time is the mean of this many")
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if measure(Path(scratch), rounds) else 1)
