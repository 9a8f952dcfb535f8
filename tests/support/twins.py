"""Exporting a twin, and reading it back with none of the code that wrote it."""

import json
import shutil
import struct
import subprocess

import numpy as np
import pytest
import trimesh
from click.testing import CliRunner
from support.tiny_study import read_rows

from objecttwin import open_frozen, render_depth
from objecttwin.cli import main

_VALIDATE = """
const fs = require('fs'), validator = require('gltf-validator');
Promise.all(process.argv.slice(1).map(f => validator.validateBytes(fs.readFileSync(f))))
    .then(reports => console.log(JSON.stringify(reports.flatMap(one => one.issues.messages))));
"""


def export(results, *flags, code=0):
    result = CliRunner().invoke(
        main, ["export", str(results), *map(str, flags)], catch_exceptions=False
    )
    assert result.exit_code == code, result.output
    return result.output


def document(path):
    content = path.read_bytes()
    return json.loads(content[20 : 20 + struct.unpack_from("<I", content, 12)[0]])


def nodes(path):
    """By name, in the file's frame."""
    scene = trimesh.load(path, process=False)
    placed = {name: scene.graph[name] for name in scene.graph.nodes_geometry}
    return {
        name: scene.geometry[mesh].copy().apply_transform(matrix)
        for name, (matrix, mesh) in placed.items()
    }


def validator_complaints(paths):
    """Khronos's errors and warnings."""
    probe = ["node", "-e", "require.resolve('gltf-validator')"]
    if not shutil.which("node") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs node, and the npm package gltf-validator on NODE_PATH")
    run = subprocess.run(["node", "-e", _VALIDATE, *paths], capture_output=True, check=True)
    return [issue for issue in json.loads(run.stdout) if issue["severity"] <= 1]


def rendered_scores(frozen, mesh):
    """MaskIoU and depth L1 of a mesh in the world, by the protocol's formulas."""
    ious, errors_m = [], []
    for view in frozen.scoring_views:
        camera, recorded_m = view.camera, view.depth.metres()
        poses = camera.camera_from_world[None]
        (z,) = render_depth(mesh.vertices, mesh.faces, camera.intrinsics, poses, recorded_m.shape)
        seen = (recorded_m > 0) & (z <= recorded_m + frozen.tolerance_m)
        ious.append((seen & view.support).sum() / (seen | view.support).sum())
        errors_m += list(abs(z - recorded_m)[seen & view.support])
    return np.mean(ious), np.mean(errors_m)


def assert_reproduces_the_tables(results, folder):
    """Returns the rows of `transforms` that it checked."""
    rows = [row for row in read_rows(folder / "transforms.parquet") if row["gltf_from_asset"]]
    for row in rows:
        key = {part: row[part] for part in ("scene", "instance", "generator", "endpoint")}
        cell = results / "cells" / row["domain"] / row["generator"]
        (scored,) = read_rows(cell / "instances.parquet", **key)
        mesh = nodes(folder / row["domain"] / f"{row['scene']}.glb")[row["instance"]]
        mesh.apply_transform(np.linalg.inv(np.reshape(row["gltf_from_world"], (4, 4))))
        frozen = open_frozen(results, row["domain"], row["scene"])[row["instance"]].instance
        mask_iou, depth_l1_m = rendered_scores(frozen, mesh)
        assert mask_iou == pytest.approx(scored["mask_iou"], abs=1e-3), key
        assert depth_l1_m == pytest.approx(scored["depth_l1_m"], abs=2e-4), key
    return rows
