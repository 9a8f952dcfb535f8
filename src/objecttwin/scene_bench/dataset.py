"""OVOW-Bench's folders, `ROOT/gt/SAMPLE/` and `ROOT/MODEL/SAMPLE/`, and its track manifest."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from objecttwin.base.digests import digest_if_readable
from objecttwin.base.errors import InputError
from objecttwin.base.names import Names, fold
from objecttwin.base.text import read_text
from objecttwin.meshes import companion_files
from objecttwin.scene_bench.settings import parse_json_object

TRUTH, METADATA = "gt", "metadata.json"
_NO_MODELS = (TRUTH, "manifests")
# Where a folder has several, the first is read: it needs no Blender.
SCENE_FILES = ("scene.glb", "scene.gltf", "scene.blend")
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".7z", ".rar")
_OTHER_SCENES = (".fbx", ".obj", ".ply", ".stl", ".dae", ".abc", ".usd", ".usda", ".usdc", ".usdz")
NO_BLENDER = "needs Blender. Add --blender_bin, or export it as scene.glb."


def is_blend(path: Path) -> bool:
    return path.suffix.lower() == ".blend"


def folders_in(folder: Path) -> list[str]:
    if not folder.is_dir():
        if packed := next(filter(Path.is_file, _archives_for(folder)), None):
            raise InputError(f"{packed}: is an archive. Unpack it, and use its folder.")
        raise InputError(f"{folder}: is not a folder. --data_root holds gt/ and a folder a model.")
    names = (one.name for one in folder.iterdir() if one.is_dir())
    return sorted(name for name in names if not name.startswith((".", "__MACOSX")))


def _archives_for(folder: Path) -> list[Path]:
    """Names the archives that may stand in a folder's place."""
    if folder.name.lower().endswith(_ARCHIVES):
        return [folder]
    return [Path(f"{folder}{suffix}") for suffix in _ARCHIVES]


def _entry_named(folder: Path, name: str) -> Path | None:
    if (folder / name).exists():
        return folder / name
    entries = folder.iterdir() if folder.is_dir() else ()
    found = [one for one in entries if fold(one.name) == fold(name)]
    return found[0] if len(found) == 1 else None


def path_in(folder: Path, name: str) -> Path:
    """Joins a name to the folder, in the letter case that it has there, if it is there."""
    return _entry_named(folder, name) or folder / name


def sample_folder(root: Path, model: str, sample: str) -> Path:
    return path_in(path_in(root, model), sample)


def find_scene(folder: Path) -> Path | None:
    return next(filter(None, (_entry_named(folder, name) for name in SCENE_FILES)), None)


def scene_in(folder: Path) -> Path:
    if path := find_scene(folder):
        return path
    told = f"{folder}: has no {', '.join(SCENE_FILES[:-1])} or {SCENE_FILES[-1]}."
    for other in filter(Path.is_file, [*sorted(folder.glob("*")), *_archives_for(folder)]):
        if other.name.lower().endswith(_ARCHIVES):
            raise InputError(f"{told} Unpack {other.name}.")
        if other.suffix.lower() in _OTHER_SCENES:
            raise InputError(f"{told} {other.name} is not read: export it as scene.glb.")
    raise InputError(told)


def files_behind(scene: Path) -> list[Path]:
    """Lists all that reading it may touch. For a .blend, which only Blender reads, every file."""
    if is_blend(scene):
        return sorted(one for one in scene.parent.rglob("[!.]*") if one.is_file())
    return [scene, *companion_files(scene)]


def models_in(root: Path, typed: Sequence[str]) -> list[str]:
    """Lists the models that were typed, or else every folder but the benchmark's own."""
    present = [name for name in folders_in(root) if typed or fold(name) not in _NO_MODELS]
    models = {Names(present).require(one.rstrip("/"), f"{root}: has no model") for one in typed}
    return sorted(models or present)


def read_track(root: Path, manifest: Path | None) -> dict[str, Any]:
    """Reads each selected sample, with any `sha256`. With no manifest, all the truth's count."""
    truth = path_in(root, TRUTH) if root.is_dir() else root
    present = folders_in(truth)
    track: dict[str, Any] = {} if manifest else dict.fromkeys(present)
    names = Names(present)
    lines = re.split(r"\r\n?|\n", read_text(manifest)) if manifest else []
    for number, line in enumerate(lines, 1):
        if line.strip():
            row = parse_json_object(line, where := f"{manifest}, line {number}")
            typed = row.get("sample_id")
            is_id = type(typed) in (str, int) and not re.search(r"^\.|^\s*$|[/\0]", str(typed))
            if not is_id:
                raise InputError(f'{where}: needs a folder\'s name, like {{"sample_id": "a"}}.')
            if (sample := names.find(str(typed).strip()) or str(typed)) in track:
                raise InputError(f"{where}: lists {sample!r} again. Remove one of its lines.")
            track[sample] = row.get("sha256")
    if not track:
        raise InputError(f"{manifest or truth}: has no sample.")
    return dict(sorted(track.items()))


def checksum_faults(root: Path, track: dict[str, Any]) -> Iterator[str]:
    """Tests each `sha256`: that of the truth's scene file, or a map of files in its folder."""
    for sample, expected in track.items():
        folder = sample_folder(root, TRUTH, sample)
        if isinstance(expected, str):
            expected = {(find_scene(folder) or Path(SCENE_FILES[0])).name: expected}
        if not (expected and isinstance(expected, dict)):
            yield f"{folder}: the manifest gives it no `sha256`. Add one, or drop --check_sha256."
            continue
        for name, sha256 in expected.items():
            if (found := digest_if_readable(folder / name)) != str(sha256).strip().lower():
                why = "does not match its checksum" if found else "cannot be read"
                yield f"{folder / name}: {why}. Download it again."
