"""A scene as binary USD, with UsdPhysics's schemas and UsdPreviewSurface's materials."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from pxr import Gf, Kind, Sdf, Usd, UsdGeom, UsdPhysics, UsdShade, Vt
from scipy.spatial.transform import Rotation

from objecttwin.base.files import replacing
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh
from objecttwin.meshes.appearance import Appearance, Wrap
from objecttwin.twin.physics.model import Body, Scene, Slab
from objecttwin.twin.physics.obj_files import write_png
from objecttwin.twin.physics.text import ROOM, identifiers, printable
from objecttwin.twin.physics.visuals import ByCorner, Part, parts_of

_TYPES = Sdf.ValueTypeNames
_WRAPS = {Wrap.REPEAT: "repeat", Wrap.CLAMP: "clamp", Wrap.MIRROR: "mirror"}


def write(path: Path, scene: Scene) -> None:
    stage = Usd.Stage.CreateInMemory()
    UsdGeom.SetStageUpAxis(stage, UsdGeom.Tokens.z)
    UsdGeom.SetStageMetersPerUnit(stage, UsdGeom.LinearUnits.meters)
    UsdPhysics.SetStageKilogramsPerUnit(stage, UsdPhysics.MassUnits.kilograms)
    world = UsdGeom.Xform.Define(stage, "/World").GetPrim()
    stage.SetDefaultPrim(world)
    Usd.ModelAPI(world).SetKind(Kind.Tokens.assembly)
    physics = UsdPhysics.Scene.Define(stage, "/PhysicsScene")
    physics.CreateGravityDirectionAttr(Gf.Vec3f(0, 0, -1))
    physics.CreateGravityMagnitudeAttr(9.81)
    textures = path.with_suffix(".textures")
    stems = identifiers(body.instance for body in scene.bodies)
    for body, stem in zip(scene.bodies, stems, strict=True):
        _add_body(_model(world, stem, body.origin_m, body.surface, textures), body)
    statics = scene.statics
    room = _model(world, ROOM, statics.origin_m, statics.surface, textures)
    if statics.floor:
        _add_slab(room, "floor", statics.floor)
    for number, slab in enumerate(statics.slabs):
        _add_slab(room, f"slab_{number}", slab)
    # USD goes by a file's suffix, and reads meanings into some characters of a path.
    with TemporaryDirectory() as folder, replacing(path) as temporary:
        stage.GetRootLayer().Export(made := str(Path(folder, "scene.usdc")))
        shutil.copyfile(made, temporary)


def _child(schema: Any, parent: Usd.Prim, name: str) -> Any:
    return schema.Define(parent.GetStage(), parent.GetPath().AppendChild(name))


def _model(
    world: Usd.Prim, name: str, origin_m: Floats, surface: Appearance, textures: Path
) -> Usd.Prim:
    frame = _child(UsdGeom.Xform, world, name)
    frame.AddTranslateOp().Set(Gf.Vec3d(*origin_m))
    Usd.ModelAPI(prim := frame.GetPrim()).SetKind(Kind.Tokens.component)
    for number, part in enumerate(parts_of(surface)):
        mesh = _mesh(prim, f"visual_{number}", part.mesh)
        mesh.CreateDoubleSidedAttr(True)
        mesh.CreateDisplayColorAttr([Gf.Vec3f(*part.colour)])
        _add_primvar(mesh, "normals", _TYPES.Normal3fArray, part.normals)
        if part.uvs:
            _add_primvar(mesh, "st", _TYPES.TexCoord2fArray, part.uvs)
        material = _child(UsdShade.Material, prim, f"material_{number}")
        _paint(material, part, textures)
        UsdShade.MaterialBindingAPI.Apply(mesh.GetPrim()).Bind(material)
    return prim


def _add_body(prim: Usd.Prim, body: Body) -> None:
    for name, text in (("instance", body.instance), ("label", body.label)):
        if text:
            prim.CreateAttribute(f"objecttwin:{name}", _TYPES.String).Set(printable(text))
    if not body.is_fixed:
        UsdPhysics.RigidBodyAPI.Apply(prim)
    moments, axes = np.linalg.eigh(body.inertia_kg_m2)
    mass = UsdPhysics.MassAPI.Apply(prim)
    mass.CreateMassAttr(body.mass_kg)
    mass.CreateCenterOfMassAttr(Gf.Vec3f(*body.centre_m))
    mass.CreateDiagonalInertiaAttr(Gf.Vec3f(*moments))
    mass.CreatePrincipalAxesAttr(_quaternion(axes * np.sign(np.linalg.det(axes))))
    for number, piece in enumerate(body.pieces):
        mesh = _collider(_mesh(prim, f"piece_{number}", piece))
        UsdPhysics.MeshCollisionAPI.Apply(mesh).CreateApproximationAttr("convexHull")


def _add_slab(room: Usd.Prim, name: str, slab: Slab) -> None:
    cube = _child(UsdGeom.Cube, room, name)  # from -1 to 1
    cube.AddTranslateOp().Set(Gf.Vec3d(*slab.centre_m))
    cube.AddOrientOp().Set(_quaternion(slab.axes))
    cube.AddScaleOp().Set(Gf.Vec3f(*slab.half_m))
    _collider(cube)


def _collider(shape: UsdGeom.Gprim) -> Usd.Prim:
    shape.CreatePurposeAttr(UsdGeom.Tokens.guide)  # so that it is not drawn
    return UsdPhysics.CollisionAPI.Apply(shape.GetPrim()).GetPrim()


def _quaternion(rotation: Floats) -> Gf.Quatf:
    x, y, z, w = Rotation.from_matrix(rotation).as_quat()
    return Gf.Quatf(w, x, y, z)


def _mesh(parent: Usd.Prim, name: str, shape: Mesh) -> UsdGeom.Mesh:
    mesh, points = _child(UsdGeom.Mesh, parent, name), shape.vertices.astype(np.float32)
    mesh.CreatePointsAttr(Vt.Vec3fArray.FromNumpy(points))
    mesh.CreateExtentAttr(Vt.Vec3fArray.FromNumpy(np.array([points.min(0), points.max(0)])))
    mesh.CreateFaceVertexCountsAttr(Vt.IntArray.FromNumpy(np.full(len(shape.faces), 3, np.int32)))
    mesh.CreateFaceVertexIndicesAttr(Vt.IntArray.FromNumpy(shape.faces.ravel()))
    mesh.CreateSubdivisionSchemeAttr(UsdGeom.Tokens.none)
    return mesh


def _add_primvar(mesh: UsdGeom.Mesh, name: str, kind: Any, given: ByCorner) -> None:
    primvar = UsdGeom.PrimvarsAPI(mesh).CreatePrimvar(name, kind, UsdGeom.Tokens.faceVarying)
    primvar.Set(kind.type.pythonClass.FromNumpy(given.values))
    primvar.SetIndices(Vt.IntArray.FromNumpy(given.indices.ravel()))


def _paint(material: UsdShade.Material, part: Part, textures: Path) -> None:
    def shader(name: str, kind: str, **inputs: tuple[Any, Any]) -> UsdShade.Shader:
        made = _child(UsdShade.Shader, material.GetPrim(), name)
        made.CreateIdAttr(kind)
        for key, (value_type, value) in inputs.items():
            port = made.CreateInput(key, value_type)
            (port.ConnectToSource if isinstance(value, UsdShade.Output) else port.Set)(value)
        return made

    colour = Gf.Vec3f(*part.colour)
    if part.png:
        reader = shader("st", "UsdPrimvarReader_float2", varname=(_TYPES.String, "st"))
        colour = shader(
            "texture",
            "UsdUVTexture",
            file=(_TYPES.Asset, f"./{textures.name}/{write_png(textures, part.png)}"),
            sourceColorSpace=(_TYPES.Token, "sRGB"),
            st=(_TYPES.Float2, reader.CreateOutput("result", _TYPES.Float2)),
            scale=(_TYPES.Float4, Gf.Vec4f(*part.colour, 1)),
            wrapS=(_TYPES.Token, _WRAPS[part.wrap[0]]),
            wrapT=(_TYPES.Token, _WRAPS[part.wrap[1]]),
        ).CreateOutput("rgb", _TYPES.Float3)
    matte = {"diffuseColor": (_TYPES.Color3f, colour), "roughness": (_TYPES.Float, 0.8)}
    surface = shader("surface", "UsdPreviewSurface", **matte)
    material.CreateSurfaceOutput().ConnectToSource(surface.CreateOutput("surface", _TYPES.Token))
