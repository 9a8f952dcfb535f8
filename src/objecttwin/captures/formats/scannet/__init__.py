"""`scannet`: ScanNet v2's meshes and labels, with frames from a `.sens` file or an export."""

import glob
import re
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from objecttwin.base.errors import InputError
from objecttwin.captures.capture import Scan, whole_files
from objecttwin.captures.domains import TrackedDomain
from objecttwin.captures.folders import find_one, matches, subfolders
from objecttwin.captures.formats.scannet.exports import export_paths, holds_export, read_export
from objecttwin.captures.formats.scannet.sens import read_sens
from objecttwin.captures.formats.segments import segmented_instances
from objecttwin.captures.labels import NO_INSTANCES
from objecttwin.captures.pairing import OR_RENDER
from objecttwin.captures.reader import Deferred, Format, Reader, Recognized, Stream
from objecttwin.formats.fields import AnyCase, StudyPath, WorldUp

_SCENE = re.compile(r"(scene[0-9]{4})_[0-9]{2}")


class _Triple(NamedTuple):
    """How the names of a mesh and its labels end. Files of two triples do not go together."""

    mesh: str
    segments: str
    groups: str


_TRIPLES = {
    "decimated": _Triple("_vh_clean_2.ply", "_vh_clean_2.0.010000.segs.json", ".aggregation.json"),
    "full": _Triple("_vh_clean.ply", "_vh_clean.segs.json", "_vh_clean.aggregation.json"),
}


def _scans_folder(root: Path) -> Path:
    return root / "scans" if (root / "scans").is_dir() else root


def _is_scene(folder: Path, name: str) -> bool:
    return bool(_SCENE.fullmatch(name) or matches(folder, f"{glob.escape(name)}_vh_clean*"))


class ScannetDomain(TrackedDomain):
    """ScanNet v2. `root` is the download's `scans` folder, or the one that holds it."""

    up: WorldUp = (0.0, 0.0, 1.0)
    """The world's up direction, or `auto` to find it from the floor and walls."""
    frames_root: StudyPath | None = None
    """A folder of each scene's exported frames, where they are not in or beside `scans`."""
    resolution: Annotated[Literal["decimated", "full"], AnyCase] = "decimated"
    """Which mesh and labels: `_vh_clean_2.ply`, which front ends index, or `_vh_clean.ply`."""


class ScannetReader(Reader[ScannetDomain]):
    @staticmethod
    def list_scenes(domain: ScannetDomain) -> list[str]:
        scans = _scans_folder(domain.root)
        if _is_scene(scans, name := scans.resolve().name):
            return [name]
        scenes = [name for name in subfolders(scans) if _is_scene(scans / name, name)]
        if not scenes:
            raise InputError(f"{scans}: holds no folder such as scene0000_00. Check `root`.")
        return scenes

    @staticmethod
    def scene_group(scene: str) -> str:
        rescan = _SCENE.fullmatch(scene)
        return rescan[1] if rescan else scene

    @cached_property
    def folder(self) -> Path:
        scans = _scans_folder(self.domain.root)
        return scans if scans.resolve().name == self.scene else scans / self.scene

    @property
    def _triple(self) -> _Triple:
        return _TRIPLES[self.domain.resolution]

    def _frame_folders(self) -> list[Path]:
        """Lists where frames may be, the most complete first."""
        if self.domain.frames_root:
            return [self.domain.frames_root / self.scene]
        download = self.folder.parent.parent
        subsets = (download / tasks / "scannet_frames_25k" for tasks in ("", "tasks"))
        return [self.folder, *(subset / self.scene for subset in subsets)]

    def watched_paths(self) -> list[Path]:
        paths = [self.folder / f"{self.scene}{ending}" for ending in self._triple]
        for folder in self._frame_folders():
            paths.append(folder / f"{self.scene}.sens")
            if paths[-1].exists():
                break
            paths += export_paths(folder)
        return paths

    def read_stream(self) -> Stream:
        folders = self._frame_folders()
        for folder in folders:
            if (sens := folder / f"{self.scene}.sens").exists():
                return read_sens(sens, self.domain.is_rendered)
            if holds_export(folder, "color" if self.domain.is_rendered else "depth"):
                return read_export(folder, self.domain)
        if colored := [folder for folder in folders if holds_export(folder, "color")]:
            raise InputError(f"{colored[0]}: has no `depth` folder. Export it too. {OR_RENDER}")
        raise InputError(
            f"{folders[0]}: holds neither {self.scene}.sens nor exported frames. Download the "
            ".sens file, or set `frames_root` to the folder of exports or of scannet_frames_25k."
        )

    def _file(self, ending: str, fix: str = "") -> Path:
        name = glob.escape(f"{self.scene}{ending}")
        return find_one(self.folder, name, f"Download it, or check `resolution`. {fix}".strip())

    def own_mesh_path(self) -> Path:
        return self._file(self._triple.mesh)

    def labelled_scan(self) -> Deferred[Scan]:
        surface = self.scene_mesh()
        assert surface, "every ScanNet scene has a mesh"
        segments, groups = (self._file(ending, NO_INSTANCES) for ending in self._triple[1:])

        def read() -> Scan:
            mesh = surface.read()
            fix = "Use the mesh as downloaded, with labels of its `resolution`."
            return Scan(segmented_instances(mesh, segments, groups, fix), self.up, mesh)

        return Deferred(surface.sources + whole_files([segments, groups]), read)


def _recognize(folder: Path) -> Recognized | None:
    """Takes a download, its `scans`, or one scene. Frames with no mesh are left to `frames`."""
    scans = _scans_folder(folder)
    for resolution, triple in _TRIPLES.items():
        if meshes := matches(scans, f"*{triple.mesh}") or matches(scans, f"*/*{triple.mesh}"):
            keys: dict[str, Any] = {"root": folder}
            keys |= {} if resolution == "decimated" else {"resolution": resolution}
            return Recognized(keys | _frames_beside(meshes[0].parent))
    return None


def _frames_beside(scene: Path) -> dict[str, Path]:
    """Gives `frames_root`, if a scene's frames lie only in a folder beside `scans`."""
    if matches(scene, "*.sens") or holds_export(scene):
        return {}
    copies = matches(scene.parent.parent, f"*/{glob.escape(scene.name)}")
    exports = [one.parent for one in copies if holds_export(one)]
    return {"frames_root": exports[0]} if exports else {}


FORMAT = Format(ScannetDomain, ScannetReader, recognize=_recognize)
