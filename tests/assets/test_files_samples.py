"""Real files, against their published counts and against trimesh where it reads them correctly."""

import numpy as np
import pytest
import trimesh
from support.mesh_files import area, corners

from objecttwin.meshes import MESH_SUFFIXES, load_appearance, load_mesh

TRIANGLES = {
    "AnimatedMorphCube": 12,
    "Box": 12,
    "BoxAnimated": 254,
    "BoxInterleaved": 12,
    "Lantern": 5394,
    "MeshPrimitiveModes": 16,
    "MultipleScenes": 2,
    "NegativeScaleTest": 7724,
    "OrientationTest": 524,
    "Pirate": 5010,
    "RiggedSimple": 188,
    "SimpleInstancing": 125 * 12,
    "SimpleMeshes": 2,
    "SimpleMorph": 1,
    "SimpleSkin": 8,
    "SimpleSparseAccessor": 12,
    "TriangleWithoutIndices": 1,
}
EXTENTS = {
    "Lantern": [15.49, 25.66, 4.63],
    "SimpleSparseAccessor": [6, 4, 0],
    # Half of each of two targets lifts the apex from 0.5 by 1.
    "SimpleMorph": [1, 1.5, 0],
}
MISREAD_BY_TRIMESH = {
    "MeshPrimitiveModes",
    "SimpleInstancing",
    "SimpleMorph",
    "SimpleSparseAccessor",
}


def mesh_files(folder):
    paths = sorted(path for path in folder.rglob("*") if path.suffix in MESH_SUFFIXES)
    assert paths
    return paths


def assert_as_trimesh_reads(mesh, path, tolerance):
    other = trimesh.load(path, force="mesh", process=False, skip_materials=True)
    bounds = [mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)]
    np.testing.assert_allclose(bounds, other.bounds, atol=tolerance * other.scale)
    assert area(mesh) == pytest.approx(other.area, rel=tolerance)


@pytest.mark.parametrize("model", TRIANGLES)
def test_gltf_samples(real_data, model):
    paths = mesh_files(real_data / "gltf_samples" / model)
    plain = next(p for p in paths if p.name != "pirate.glb" and "Draco" not in p.parent.name)
    for path in paths:
        mesh = load_mesh(path)
        assert len(mesh.faces) == TRIANGLES[model]
        np.testing.assert_array_equal(corners(load_appearance(path).mesh), corners(mesh))
        if model in EXTENTS:
            np.testing.assert_allclose(np.ptp(mesh.vertices, axis=0), EXTENTS[model], atol=0.011)
        if model not in MISREAD_BY_TRIMESH:
            assert_as_trimesh_reads(mesh, plain, 2e-3)


@pytest.mark.parametrize("folder", ["assets", "lmo"])
def test_generated_meshes_and_bop_models(real_data, folder):
    for path in mesh_files(real_data / folder):
        # trimesh fans the few concave quads that one of them has.
        assert_as_trimesh_reads(load_mesh(path), path, 2e-4)
