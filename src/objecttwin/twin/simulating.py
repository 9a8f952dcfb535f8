"""A twin's scenes for simulators: building them, settling them, and the sheet of their bodies."""

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.base.files import replacing
from objecttwin.base.names import counted, some_of
from objecttwin.base.sheets import write_sheet
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.geometry.transforms import affine, compose, upright_from
from objecttwin.meshes.appearance import Appearance
from objecttwin.meshes.gltf.writing import Node
from objecttwin.protocol.room.model import Room
from objecttwin.twin.physics.bodies import BodyMaker
from objecttwin.twin.physics.model import Body, Scene
from objecttwin.twin.physics.statics import statics_of
from objecttwin.twin.physics.visuals import has_broken_texture

_COLUMNS = (
    *("domain", "scene", "instance", "label", "fixed", "volume_m3", "mass_kg", "density_kg_m3"),
    *("pieces", "fallback", "moved_m", "turned_deg", "stayed"),
)


class Simulations:
    """Gathers in `lines` what to tell the user."""

    def __init__(self, maker: BodyMaker, lines: list[str]) -> None:
        self._maker, self._lines = maker, lines
        self._rows: dict[tuple[str, str], dict[str, Any]] = {}

    def build(
        self,
        index: SceneIndex,
        room: Room,
        assets: Iterable[tuple[dict[str, Any], Appearance]],
        scan: Node | None,
        place: tuple[str, str],
    ) -> Scene:
        """Makes a scene of `assets`, each with its row of `transforms`."""
        name, upright, bodies = "/".join(place), upright_from(room.up), []
        for row, asset in assets:
            instance = row["instance"]
            placement = compose(upright, np.reshape(row["world_from_asset"], (4, 4)))
            hangs = room.holders[instance].is_hanging
            bodies.append(body := self._maker.body(instance, row["label"], asset, placement, hangs))
            self._rows[name, instance] = {"domain": place[0], "scene": place[1]} | _row(body)
            if body.fallback:
                self._warn(f"{name}: {instance} collides as its hull, since {body.fallback}.")
        if not room.floor:
            self._warn(f"{name}: the capture shows no floor, so what nothing holds will fall.")
        shown = scan and scan.surface.transformed(
            compose(upright_from((0, 1, 0)), affine(translation=scan.translation_m))
        )
        replaced = {body.instance for body in bodies}
        return Scene(name, bodies, statics_of(room, replaced, index.record["tolerance_m"], shown))

    def write(self, format: str, path: Path, scene: Scene) -> None:
        import_module(f"objecttwin.twin.physics.{format}").write(path, scene)
        if plain := [body.instance for body in scene.bodies if has_broken_texture(body.surface)]:
            self._warn(f"{scene.name}: a texture of {some_of(plain)} cannot be decoded.")

    def settle(self, scene: Scene) -> None:
        from objecttwin.twin.physics.settling import settle

        try:
            motions = settle(scene)
        except InputError as error:
            self._warn(str(error))
            return
        moved = {instance: motion for instance, motion in motions.items() if not motion.stayed}
        free = counted(len(motions), "free object")
        self._lines.append(f"Settled {scene.name}: {len(moved) or 'none'} of {free} moved")
        for instance, (moved_m, turned_deg) in moved.items():
            self._lines.append(f"  {instance}: {100 * moved_m:.1f} cm, {turned_deg:.1f} degrees")
        for instance, motion in motions.items():
            self._rows[scene.name, instance] |= motion._asdict() | {"stayed": motion.stayed}

    def write_sheet(self, path: Path) -> None:
        with replacing(path) as temporary:
            write_sheet(temporary, _COLUMNS, self._rows.values())
        self._lines.append(f"Bodies: {path}")

    def _warn(self, warning: str) -> None:
        self._lines.append(f"Warning: {warning}")


def _row(body: Body) -> dict[str, Any]:
    return {
        "instance": body.instance,
        "label": body.label,
        "fixed": body.is_fixed,
        "volume_m3": body.volume_m3,
        "mass_kg": body.mass_kg,
        "density_kg_m3": body.mass_kg / body.volume_m3,
        "pieces": len(body.pieces),
        "fallback": body.fallback,
    }
