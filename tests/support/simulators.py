"""Reading an exported scene back with each simulator's own library."""

import json
from typing import NamedTuple

import numpy as np
import pytest
from scipy.spatial.transform import Rotation


class Loaded(NamedTuple):
    """A body as a library sees it, in the scene's frame."""

    label: str | None
    is_fixed: bool
    mass_kg: float
    centre_m: np.ndarray
    inertia: np.ndarray
    pieces_m: list[np.ndarray]  # corners
    drawn_m: np.ndarray


def _tensor(rotation, moments):
    axes = rotation.as_matrix()
    return axes @ np.diag(moments) @ axes.T


def in_mujoco(path):
    mujoco = pytest.importorskip("mujoco")
    model = mujoco.MjModel.from_xml_path(str(path))
    mujoco.mj_kinematics(model, data := mujoco.MjData(model))

    def corners(geom):
        mesh = model.mesh(model.geom_dataid[geom])
        own = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
        return own @ data.geom_xmat[geom].reshape(3, 3).T + data.geom_xpos[geom]

    def label(name):
        at = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_TEXT, f"label:{name}")
        if at >= 0:
            return bytes(model.text_data[model.text_adr[at] :][: model.text_size[at] - 1]).decode()

    bodies = {}
    for body in map(model.body, range(1, model.nbody - 1)):
        geoms = np.flatnonzero(model.geom_bodyid == body.id)
        bodies[body.name] = Loaded(
            *(label(body.name), not body.jntnum[0], body.mass[0], data.xipos[body.id]),
            _tensor(Rotation.from_matrix(data.ximat[body.id].reshape(3, 3)), body.inertia),
            [corners(geom) for geom in geoms if model.geom_contype[geom]],
            np.vstack([corners(geom) for geom in geoms if not model.geom_contype[geom]]),
        )
    return bodies


def in_usd(path):
    """Also requires that every validator passes, and that the physics parser finds every shape."""
    pytest.importorskip("pxr")
    from pxr import Usd, UsdGeom, UsdPhysics, UsdValidation

    stage = Usd.Stage.Open(str(path))
    validators = UsdValidation.ValidationRegistry().GetOrLoadAllValidators()
    assert len(validators) > 20
    errors = UsdValidation.ValidationContext(validators).Validate(stage)
    assert [error.GetErrorAsString() for error in errors] == []
    assert (UsdGeom.GetStageUpAxis(stage), UsdGeom.GetStageMetersPerUnit(stage)) == ("Z", 1)
    parsed, kinds = UsdPhysics.UsdPhysicsLoadStageFromPrimRange(stage, ["/"]), UsdPhysics.ObjectType
    assert all(one.isValid for _, described in parsed.values() for one in described)
    free, shapes = (parsed.get(kind, ([], []))[0] for kind in (kinds.RigidBody, kinds.MeshShape))
    cubes = [prim for prim in stage.Traverse() if prim.IsA(UsdGeom.Cube)]
    assert len(parsed.get(kinds.CubeShape, ([], []))[0]) == len(cubes)
    bodies = {}
    for prim in stage.GetDefaultPrim().GetChildren():
        if not prim.HasAttribute("objecttwin:instance"):
            continue
        origin_m = np.array(UsdGeom.Xformable(prim).GetLocalTransformation().ExtractTranslation())
        meshes = {
            one.GetPath(): np.array(UsdGeom.Mesh(one).GetPointsAttr().Get()) + origin_m
            for one in prim.GetChildren()
            if one.IsA(UsdGeom.Mesh)
        }
        mass = UsdPhysics.MassAPI(prim)
        turn = mass.GetPrincipalAxesAttr().Get()
        bodies[prim.GetAttribute("objecttwin:instance").Get()] = Loaded(
            prim.GetAttribute("objecttwin:label").Get(),
            prim.GetPath() not in free,
            mass.GetMassAttr().Get(),
            origin_m + mass.GetCenterOfMassAttr().Get(),
            _tensor(
                Rotation.from_quat([*turn.imaginary, turn.real]),
                mass.GetDiagonalInertiaAttr().Get(),
            ),
            [corners for at, corners in meshes.items() if at in shapes],
            np.vstack([corners for at, corners in meshes.items() if at not in shapes]),
        )
    return bodies


def bullet_scene(path):
    """Loads it as docs/simulators.md says to. Gives the client, and each model with its number."""
    pybullet = pytest.importorskip("pybullet")
    from pybullet_utils.bullet_client import BulletClient

    client, models = BulletClient(pybullet.DIRECT), json.loads(path.read_text())["models"]
    client.setGravity(0, 0, -9.81)
    for model in models:
        model["number"] = client.loadURDF(
            str(path.parent / model["urdf"]),
            model["position_m"],
            useFixedBase=model["fixed"],
            flags=pybullet.URDF_USE_INERTIA_FROM_FILE,
        )
    return client, models


def in_pybullet(path):
    client, models = bullet_scene(path)

    def corners(file):
        with open(file, encoding="utf-8") as lines:  # noqa: PTH123
            return np.array([line.split()[1:] for line in lines if line[:2] == "v "], float)

    bodies = {}
    for model in models[1:]:
        number, origin_m = model["number"], model["position_m"]
        mass_kg, _, moments, *_ = client.getDynamicsInfo(number, -1)
        centre_m, turn = client.getBasePositionAndOrientation(number)
        turn = Rotation.from_quat(turn)
        hulls_m = turn.apply(client.getMeshData(number)[1]) + centre_m
        bodies[model["instance"]] = Loaded(
            *(model["label"], model["fixed"], mass_kg, np.array(centre_m), _tensor(turn, moments)),
            [hulls_m],
            np.vstack([corners(one[4]) for one in client.getVisualShapeData(number)]) + origin_m,
        )
    return bodies


READERS = {"mjcf": (".xml", in_mujoco), "usd": (".usdc", in_usd), "urdf": (".json", in_pybullet)}
