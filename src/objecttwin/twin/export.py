"""Writing a twin's folder: each scene in a format, and the table of their transforms."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from objecttwin.base.digests import digest_if_readable, file_digest
from objecttwin.base.errors import InputError
from objecttwin.base.files import replacing
from objecttwin.base.names import file_name, listed, some_of
from objecttwin.base.progress import progress_bar
from objecttwin.base.sheets import write_sheet
from objecttwin.captures.domains import Domain
from objecttwin.captures.instances.boxes import gltf_from_world
from objecttwin.formats.tables.files import as_table, read_table, write_table
from objecttwin.formats.tables.origins import by_domain
from objecttwin.formats.tables.terms import DEPTH_ORIGIN, GROUNDED, KEY
from objecttwin.geometry.transforms import compose
from objecttwin.measures.table import HEADLINE, MEASURES
from objecttwin.meshes.appearance import Appearance
from objecttwin.meshes.deformation import deformed
from objecttwin.meshes.gltf.writing import Node, write_glb
from objecttwin.protocol.instance import FrozenInstance
from objecttwin.protocol.reading import FrozenScene
from objecttwin.stats.depth_notices import depth_notices
from objecttwin.twin import picks as picking
from objecttwin.twin.folder import Folder
from objecttwin.twin.nodes import placed_node, raw_capture, rest_of_scan
from objecttwin.twin.options import SUFFIXES, Options
from objecttwin.twin.picks import Pick, Picks
from objecttwin.twin.scored import Candidate, Key, Scored

if TYPE_CHECKING:
    from objecttwin.twin.simulating import Simulations

_PICKS = "picks.csv"
_UNGROUNDED = (
    "these placements may float or overlap. For objects that stand, run the study with "
    "`controls: [grounded]`, and export that endpoint."
)
_COPIED = ("status", *MEASURES, "world_from_asset", "asset_sha256", "note")
# A deformation shows in the score.
_PLACED = (*KEY, "asset_sha256", "world_from_asset", HEADLINE.name)
_EXTRAS = ("label", "generator", "endpoint", HEADLINE.name)


class Twin:
    """Writes a twin's folder, and gathers in `lines` what to tell the user."""

    def __init__(self, scored: Scored, folder: Path) -> None:
        self.lines: list[str] = []
        self._scored, self._folder = scored, Folder(folder, self.lines)

    def warn(self, warnings: list[str]) -> None:
        self.lines += [f"Warning: {warning}" for warning in warnings]

    def best_picks(self) -> Picks:
        path = self._folder.path / _PICKS
        if path.exists() and digest_if_readable(path) != self._folder.manifest["picks"]:
            picks, warnings = picking.read_picks(path, self._scored)
            self.lines.append(f"Picks: {path}, as you edited it. Delete it to pick afresh.")
        else:
            rows, warnings = picking.best(self._scored)
            with replacing(path) as temporary:
                write_sheet(temporary, picking.COLUMNS, rows)
            self._folder.remember(picks=file_digest(path))
            picks = {
                (row["domain"], row["scene"], row["instance"]): (
                    Pick(row["generator"], row["endpoint"]) if "generator" in row else None
                )
                for row in rows
            }
            self.lines.append(f"Picks: {path}. Edit it and export again to change them.")
        self.warn(warnings)
        return picks

    def write(self, picks: Picks, options: Options) -> None:
        """Writes every scene and the transforms, once every input has been verified."""
        self._require_unchanged(picks)
        rows = {key: self._row(key, picks[key]) for key in sorted(picks)}
        scenes: dict[tuple[str, str], dict[Key, Any]] = defaultdict(dict)
        for key, row in rows.items():
            scenes[key[:2]][key] = row
        captures = {at: raw_capture(self._scored, *at) for at in scenes if options.with_scan}
        simulations = self._simulations(options, {row["label"] for row in rows.values()})
        if simulations and not any(pick and pick.endpoint in GROUNDED for pick in picks.values()):
            self.warn([_UNGROUNDED])
        folder, table = self._folder, self._folder.path / "transforms.csv"
        folder.keep_edit(table, [folder.manifest.get("transforms")])
        self._clear_other_placements([*rows.values()], options.format)
        with folder.writing(options.format), progress_bar("Exporting scenes") as show:
            for done, (place, own) in enumerate(scenes.items()):
                show(done, len(scenes))
                self._write_scene(own, captures.get(place), options, simulations)
            if simulations:
                simulations.write_sheet(folder.path / f"bodies-{options.format}.csv")
            self._require_unchanged(picks)  # again, in case one was saved while we read it
        write_table("transforms", [*rows.values()], folder.path)
        origins = by_domain({key[:2]: row[DEPTH_ORIGIN] for key, row in rows.items()})
        folder.remember(transforms=file_digest(table), depth_origin=origins)
        self.lines += depth_notices(origins, with_effects=False)
        self.lines.append(f"Transforms: {table}")

    def _simulations(self, options: Options, labels: set[str | None]) -> "Simulations | None":
        if not options.has_bodies:
            return None
        from objecttwin.twin.physics.bodies import BodyMaker
        from objecttwin.twin.simulating import Simulations

        densities_kg_m3 = options.densities_for([*filter(None, labels)])
        return Simulations(BodyMaker(densities_kg_m3, options.limit_s), self.lines)

    def _clear_other_placements(self, rows: list[dict[str, Any]], format: str) -> None:
        """Leaves the other formats' files only if the one table of transforms is theirs too."""
        folder = self._folder
        with suppress(InputError):
            before = read_table("transforms", folder.path)
            if before.select(_PLACED).equals(as_table("transforms", rows).select(_PLACED)):
                return
        for stale in ("transforms.csv", "transforms.parquet"):  # in case this stops halfway
            (folder.path / stale).unlink(missing_ok=True)
        if others := {name: kind for name, kind in folder.files().items() if kind != format}:
            folder.remove(others)
            formats = listed(sorted(set(others.values())))
            self.lines.append(f"Removed the {formats} files here, which were of other placements.")

    def _candidate(self, key: Key, generator: str) -> Candidate:
        return self._scored.candidates((key[0], generator))[key]

    def _require_unchanged(self, picks: Picks) -> None:
        chosen = (self._candidate(key, pick.generator) for key, pick in picks.items() if pick)
        placed = (one for one in chosen if one.rows["anchor"]["world_from_asset"])
        if faults := dict.fromkeys(fault for one in placed for fault in one.asset.changes()):
            raise InputError(
                f"{some_of(faults, 5)}. Run the study again or, if the assets have moved, name "
                "their study with --study."
            )

    def _row(self, key: Key, pick: Pick | None) -> dict[str, Any]:
        domain, scene, instance = key
        index = self._scored.index(domain, scene)
        turn = gltf_from_world(np.array(index.record["up"]))
        row: dict[str, Any] = {"domain": domain, "scene": scene, "instance": instance}
        row |= {"label": index.labels[instance], "gltf_from_world": turn.ravel().tolist()}
        row[DEPTH_ORIGIN] = index.depth_origin
        if pick is None:
            return row | {"status": "missing", "note": "none was picked"}
        candidate = self._candidate(key, pick.generator)
        scores = candidate.rows[pick.endpoint]
        row["deformed"] = pick.endpoint in candidate.deformations
        row |= pick._asdict() | {column: scores.get(column) for column in _COPIED}
        if placement := scores["world_from_asset"]:
            placed = compose(turn, np.reshape(placement, (4, 4)))
            return row | {"gltf_from_asset": placed.ravel().tolist()}
        return row

    def _write_scene(
        self,
        rows: dict[Key, Any],
        capture: Domain | None,
        options: Options,
        simulations: "Simulations | None",
    ) -> None:
        domain, scene, _ = next(iter(rows))
        index = self._scored.index(domain, scene)
        path = self._folder.path / domain / (file_name(scene) + SUFFIXES[options.format])
        frozen = FrozenScene(index)
        placed = {key: row for key, row in rows.items() if "gltf_from_asset" in row}
        rest = None
        if capture:
            rest = rest_of_scan(capture, scene, {one: frozen[one].scan for *_, one in placed})
            if rest is None:
                self.warn([f"{domain}/{scene}: the capture has no scan beyond these instances."])
        if not (placed or rest):
            self.warn([f"{domain}/{scene}: no instance has an asset, so there is no file."])
            return

        def assets() -> Iterator[tuple[dict[str, Any], Appearance]]:
            for key, row in placed.items():
                yield row, self._surface(frozen[key[2]].instance, key, row)

        def nodes() -> Iterator[Node]:
            for row, surface in assets():
                gltf_from_asset = np.reshape(row["gltf_from_asset"], (4, 4))
                node = placed_node(row["instance"], surface, gltf_from_asset)
                yield node._replace(extras={column: row[column] for column in _EXTRAS})
            if rest:
                yield rest

        if simulations:
            room = self._scored.room(domain, scene)
            built = simulations.build(index, room, assets(), rest, (domain, scene))
        if simulations and options.format != "glb":
            simulations.write(options.format, path, built)
        elif untextured := write_glb(path, nodes()):
            fault = f"a texture of {some_of(untextured)} cannot be decoded, or is missing"
            self.warn([f"{domain}/{scene}: {fault}."])
        self.lines.append(f"Wrote {path}: {len(placed)} of {len(rows)} instances have an asset")
        if simulations and options.settle:
            simulations.settle(built)

    def _surface(self, instance: FrozenInstance, key: Key, row: dict[str, Any]) -> Appearance:
        candidate = self._candidate(key, row["generator"])
        anchored = candidate.rows["anchor"]
        surface, fault = candidate.asset.best_surface(instance, anchored, finished=True)
        self.warn([f"exported without its colours: {fault}"] if fault else [])
        return deformed(surface, candidate.deformations.get(row["endpoint"]))
