"""Writes the demo's captures and assets, in the layout that `config/demo.yaml` describes."""

from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path

import numpy as np
import trimesh
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image

from objecttwin.base.files import replacing, write_image
from objecttwin.demo import noise
from objecttwin.demo.furniture import Size
from objecttwin.demo.imaging import Shot, photograph, scan
from objecttwin.demo.rooms import Piece, Room, furnish
from objecttwin.demo.shapes import Shape
from objecttwin.demo.walk import INTRINSICS, walk
from objecttwin.geometry.arrays import Floats, Floats32, Pixels
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import affine, compose, invert, upright_from

DOMAINS = ("clean", "noisy")
_SEED = 0
_PIECE_CELL_M = 0.04
_STRUCTURE_CELL_M = 0.12
_MISSING_SHARE = 0.2
_OPENCV_FROM_OPENGL = affine(np.diag([1, -1, -1]))


def write_demo_data(
    folder: Path,
    on_progress: Callable[[int, int], None] | None = None,
    scenes: int = 5,
    first: int = 0,
) -> None:
    """Writes `captures/DOMAIN/SCENE/` and `assets/GENERATOR/DOMAIN/SCENE/` into a folder.

    On one machine every call gives the same bytes, and a scene does not depend on how many
    `scenes` a domain has, nor on the `first`. `on_progress` gets the scenes written so far and
    their total.
    """
    for done, (domain, number) in enumerate(
        product(DOMAINS, range(first, first + scenes)), start=1
    ):
        room, rng = demo_room(domain, number)
        scene = Path(domain, f"room_{number + 1}")
        _write_capture(folder / "captures" / scene, room, rng, noisy=domain == "noisy")
        missing = rng.permutation(list(room.pieces))[: round(_MISSING_SHARE * len(room.pieces))]
        for instance, piece in room.pieces.items():
            name = scene / f"{instance}.glb"
            _write_asset(folder / "assets/true_mesh" / name, piece.shape)
            if instance not in missing:
                _write_asset(folder / "assets/other_proportions" / name, _lookalike(piece, rng))
        if on_progress:
            on_progress(done, len(DOMAINS) * scenes)


def demo_room(domain: str, number: int) -> tuple[Room, Generator]:
    """Gives a scene's room, and the random stream that the rest of the scene is drawn from."""
    rng = np.random.default_rng([_SEED, DOMAINS.index(domain), number])
    return furnish(number, rng), rng


def _write_capture(folder: Path, room: Room, rng: Generator, noisy: bool) -> None:
    shapes = room.structure | {instance: piece.placed() for instance, piece in room.pieces.items()}
    shots = list(photograph(shapes.values(), walk(room, rng)))
    _write_matrix(folder / "intrinsics.txt", INTRINSICS)
    if noisy:
        _write_noisy_frames(folder, shots, rng)
    else:
        _write_clean_frames(folder, shots)
    for instance, shape in shapes.items():
        mesh = scan(shape, shots, _PIECE_CELL_M if instance in room.pieces else _STRUCTURE_CELL_M)
        if noisy:
            mesh = noise.roughened(mesh, rng)
        if len(mesh.faces):
            _write_mesh(folder / "objects" / f"{instance}.ply", mesh)


def _write_clean_frames(folder: Path, shots: Sequence[Shot]) -> None:
    """Writes PNG colour, depth in millimetres, and a pose file a frame in OpenCV's axes."""
    for frame, (camera, color, depth_m, _) in enumerate(shots):
        _write_png(folder / f"color/{frame:04}.png", color)
        _write_depth(folder / f"depth/{frame:04}.png", depth_m, units_per_m=1000)
        _write_matrix(folder / f"poses/{frame:04}.txt", camera.camera_from_world)


def _write_noisy_frames(folder: Path, shots: Sequence[Shot], rng: Generator) -> None:
    """Writes JPEG colour, depth in fifths of a millimetre, and one trajectory in OpenGL's axes."""
    trajectory = []
    for frame, shot in enumerate(shots):
        path = folder / f"rgb/frame_{frame:04}.jpg"
        write_image(path, Image.fromarray(shot.color), "JPEG", quality=90)
        depth_m = noise.measured_depth(shot, rng)
        _write_depth(folder / f"depth/frame_{frame:04}.png", depth_m, units_per_m=5000)
        world_from_camera = noise.jittered(invert(shot.camera.camera_from_world), rng)
        trajectory.append(compose(world_from_camera, _OPENCV_FROM_OPENGL).ravel())
    _write_matrix(folder / "trajectory.txt", np.array(trajectory))


def _lookalike(piece: Piece, rng: Generator) -> Shape:
    """Builds another piece of the same kind, with one side shorter and one longer."""
    stretch = rng.permutation([rng.uniform(0.7, 0.85), 1, rng.uniform(1.2, 1.45)])
    return piece.kind.build(Size(*stretch * piece.size), rng)


def _write_asset(path: Path, shape: Shape) -> None:
    """Writes it as a generator would: y up, front to +z, centred, with a longest side of 1."""
    low, high = shape.extent()
    asset_from_piece = compose(
        invert(upright_from((0, 1, 0))),
        affine(np.eye(3) / (high - low).max()),
        affine(translation=-(low + high) / 2),
    )
    # glTF's vertex colours are linear, and the palette's are for display.
    colors = np.rint(255 * (shape.colors / 255) ** 2.2).astype(np.uint8)
    _write_mesh(path, shape.transformed(asset_from_piece).mesh(), colors.repeat(4, axis=0))


def _write_mesh(path: Path, mesh: Mesh, colors: Pixels | None = None) -> None:
    surface = trimesh.Trimesh(mesh.vertices, mesh.faces, vertex_colors=colors, process=False)
    with replacing(path) as temporary:
        temporary.write_bytes(surface.export(file_type=path.suffix[1:]))


def _write_depth(path: Path, depth_m: Floats32, units_per_m: int) -> None:
    _write_png(path, np.rint(depth_m * units_per_m).astype(np.uint16))


def _write_png(path: Path, pixels: NDArray[np.uint8 | np.uint16]) -> None:
    write_image(path, Image.fromarray(pixels), "PNG", compress_level=1)


def _write_matrix(path: Path, matrix: Floats) -> None:
    with replacing(path) as temporary:
        np.savetxt(temporary, matrix, fmt="%.6f")
