"""Writing a twin's folder: a GLB a scene, and the table of their transforms."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from objecttwin.base.digests import digest_if_readable, file_digest
from objecttwin.base.errors import InputError
from objecttwin.base.files import read_json_or_none, replacing, write_json
from objecttwin.base.names import file_name, some_of
from objecttwin.base.progress import progress_bar
from objecttwin.base.sheets import write_sheet
from objecttwin.captures.boxes import gltf_from_world
from objecttwin.captures.domains import Domain
from objecttwin.formats.layout import TWIN_MANIFEST, TWIN_VERSION
from objecttwin.formats.tables.files import write_table
from objecttwin.geometry.transforms import compose
from objecttwin.measures.table import HEADLINE, MEASURES
from objecttwin.meshes.appearance import Appearance
from objecttwin.meshes.deformation import deformed
from objecttwin.meshes.gltf.writing import Node, write_glb
from objecttwin.protocol.instance import FrozenInstance
from objecttwin.protocol.reading import FrozenScene
from objecttwin.twin import picks as picking
from objecttwin.twin.nodes import placed_node, raw_capture, rest_of_scan
from objecttwin.twin.picks import Pick, Picks
from objecttwin.twin.scored import Candidate, Key, Scored

_PICKS = "picks.csv"
_COPIED = ("status", *MEASURES, "world_from_asset", "asset_sha256", "note")
_EXTRAS = ("label", "generator", "endpoint", HEADLINE.name)


class Twin:
    """Writes a twin's folder, and gathers in `lines` what to tell the user."""

    def __init__(self, scored: Scored, folder: Path) -> None:
        self._scored, self._folder = scored, folder
        self.lines: list[str] = []
        # The digests of what we wrote, to tell it from what the user has edited or added.
        self._manifest: dict[str, Any] = {"picks": None, "scenes": {}}
        self._manifest |= read_json_or_none(folder / TWIN_MANIFEST, TWIN_VERSION) or {}

    def warn(self, warnings: list[str]) -> None:
        self.lines += [f"Warning: {warning}" for warning in warnings]

    def best_picks(self) -> Picks:
        path = self._folder / _PICKS
        if path.exists() and digest_if_readable(path) != self._manifest["picks"]:
            picks, warnings = picking.read_picks(path, self._scored)
            self.lines.append(f"Picks: {path}, as you edited it. Delete it to pick afresh.")
        else:
            rows, warnings = picking.best(self._scored)
            with replacing(path) as temporary:
                write_sheet(temporary, picking.COLUMNS, rows)
            self._remember(picks=file_digest(path))
            picks = {
                (row["domain"], row["scene"], row["instance"]): (
                    Pick(row["generator"], row["endpoint"]) if "generator" in row else None
                )
                for row in rows
            }
            self.lines.append(f"Picks: {path}. Edit it and export again to change them.")
        self.warn(warnings)
        return picks

    def write(self, picks: Picks, with_scan: bool) -> None:
        """Writes every scene and the transforms, once every input has been verified."""
        scenes: dict[tuple[str, str], Picks] = defaultdict(dict)
        for key in sorted(picks):
            scenes[key[:2]][key] = picks[key]
        self._require_unchanged(picks)
        captures = {place: raw_capture(self._scored, *place) for place in scenes if with_scan}
        for stale in ("transforms.csv", "transforms.parquet"):  # in case this stops halfway
            (self._folder / stale).unlink(missing_ok=True)
        rows: list[dict[str, Any]] = []
        written = {}
        with progress_bar("Exporting scenes") as show:
            for done, (place, own) in enumerate(scenes.items()):
                show(done, len(scenes))
                own_rows = {key: self._row(key, pick) for key, pick in own.items()}
                name = f"{place[0]}/{file_name(place[1])}.glb"
                if self._write_scene(name, own_rows, captures.get(place)):
                    written[name] = file_digest(self._folder / name)
                rows += own_rows.values()
        self._require_unchanged(picks)  # again, in case one was saved while we read it
        for name, digest in self._manifest["scenes"].items():
            path = self._folder / name
            is_ours = path.resolve().is_relative_to(self._folder.resolve())
            if name not in written and is_ours and digest_if_readable(path) == digest:
                path.unlink()
        write_table("transforms", rows, self._folder)
        self._remember(scenes=written, transforms=file_digest(self._folder / "transforms.csv"))
        self.lines.append(f"Transforms: {self._folder / 'transforms.csv'}")

    def _remember(self, **parts: Any) -> None:
        self._manifest |= parts | {"format_version": TWIN_VERSION}
        write_json(self._folder / TWIN_MANIFEST, self._manifest, indent=1)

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

    def _write_scene(self, name: str, rows: dict[Key, Any], capture: Domain | None) -> bool:
        domain, scene, _ = next(iter(rows))
        frozen, path = FrozenScene(self._scored.index(domain, scene)), self._folder / name
        placed = {key: row for key, row in rows.items() if "gltf_from_asset" in row}
        rest = None
        if capture:
            rest = rest_of_scan(capture, scene, {one: frozen[one].scan for *_, one in placed})
            if rest is None:
                self.warn([f"{domain}/{scene}: the capture has no scan beyond these instances."])
        if not (placed or rest):
            self.warn([f"{domain}/{scene}: no instance has an asset, so there is no GLB."])
            return False

        def nodes() -> Iterator[Node]:
            for key, row in placed.items():
                surface = self._surface(frozen[key[2]].instance, key, row)
                node = placed_node(key[2], surface, np.reshape(row["gltf_from_asset"], (4, 4)))
                yield node._replace(extras={column: row[column] for column in _EXTRAS})
            if rest:
                yield rest

        if untextured := write_glb(path, nodes()):
            self.warn([f"{domain}/{scene}: a texture of {some_of(untextured)} cannot be decoded."])
        self.lines.append(f"Wrote {path}: {len(placed)} of {len(rows)} instances have an asset")
        return True

    def _surface(self, instance: FrozenInstance, key: Key, row: dict[str, Any]) -> Appearance:
        candidate = self._candidate(key, row["generator"])
        anchored = candidate.rows["anchor"]
        surface, fault = candidate.asset.best_surface(instance, anchored, finished=True)
        self.warn([f"exported without its colours: {fault}"] if fault else [])
        return deformed(surface, candidate.deformations.get(row["endpoint"]))
