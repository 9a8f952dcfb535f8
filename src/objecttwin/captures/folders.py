"""Finding a capture's folders and numbered files."""

import glob
import os
import re
from collections.abc import Callable
from pathlib import Path

from objecttwin.base.errors import InputError, must_be
from objecttwin.base.limits import MAX_FRAMES
from objecttwin.base.names import some_of

MICROSECONDS_PER_S = 1_000_000
_ARCHIVE = re.compile(r"\.(zip|7z|rar|tgz|tar(\.(gz|bz2|xz|zst))?)$", re.IGNORECASE)
_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?")


def subfolders(folder: Path) -> list[str]:
    """Lists sorted names, less hidden folders and what unzipping a Mac's archive leaves.

    A dangling link counts, so that a scene on a disk that is not mounted fails by name.
    """
    with must_be("listed", folder, "Check `root`."):
        return sorted(
            path.name
            for path in folder.iterdir()
            if not path.name.startswith((".", "__MACOSX")) and (path.is_dir() or not path.exists())
        )


def scenes_in(
    root: Path,
    is_scene: Callable[[Path], bool],
    lack: str,
    holds_scene: Callable[[Path], bool] | None = None,
) -> list[str]:
    """Names `root` if it is a scene, and else all of its folders, of which one must hold a scene.

    `lack` is the error's wording. By default, a folder holds a scene only by being one.
    """
    if is_scene(root):
        return [root.resolve().name]
    names = subfolders(root)
    if not any(map(holds_scene or is_scene, (root / name for name in names))):
        raise InputError(f"{root}: {lack}")
    return names


def scene_folder(root: Path, scene: str, is_scene: Callable[[Path], bool]) -> Path:
    """Gives the folder of a scene that `scenes_in` named."""
    return root if scene == root.resolve().name and is_scene(root) else root / scene


def matches(folder: Path, pattern: str) -> list[Path]:
    """Lists what a glob matches, sorted. The folder's own name is never read as a pattern."""
    # Unlike `Path.glob`, this passes over hidden files and takes absolute patterns.
    names = glob.glob(pattern.replace("\\", "/"), root_dir=folder, recursive=True)  # noqa: PTH207
    return [folder / name for name in sorted(names)]


def find(folder: Path, pattern: str, fix: str) -> list[Path]:
    """Lists the matches, and refuses a pattern that has none."""
    paths = matches(folder, pattern)
    if not paths:
        hint = unpacking_hint(folder, is_scene=True)
        raise InputError(f"{folder}: no file matches {pattern}. {fix}{hint}")
    return paths


def is_file(path: Path) -> bool:
    """Tells whether a file is there. Unlike `Path.is_file`, it bears a name that is too long."""
    return os.path.isfile(path)  # noqa: PTH113


def is_archive(path: Path) -> bool:
    return bool(_ARCHIVE.search(path.name))


def packed_in(folder: Path) -> list[Path]:
    """Lists a folder's archives, but for those beside a folder of their name."""
    archives = filter(is_archive, matches(folder, "*.*"))
    return [path for path in archives if not (folder / _ARCHIVE.sub("", path.name)).is_dir()]


def unpacking_hint(*folders: Path, is_scene: bool = False) -> str:
    """Gives a sentence to append to an error, if what is missing may be in an archive."""
    for folder in folders:
        beside = (
            path for path in packed_in(folder.parent) if _ARCHIVE.sub("", path.name) == folder.name
        )
        above = [] if folder.exists() or not is_scene else packed_in(folder.parent)
        if packed := packed_in(folder) or [*beside] or above:
            return f" Archives are not read: unpack {some_of(map(str, packed), 3)}."
    return ""


def find_one(folder: Path, pattern: str, fix: str) -> Path:
    first, *others = find(folder, pattern, fix)
    if others:
        raise InputError(f"{first} and {others[0]} both match {pattern}, but only one may. {fix}")
    return first


def by_number(paths: list[Path], *, timed: bool = False) -> dict[int, Path]:
    """Files by the last number in their names, in its order.

    A number with a decimal point, and any if `timed`, is in seconds and gives microseconds.
    """
    if len(paths) > MAX_FRAMES:
        raise InputError(f"{paths[0].parent}: more than the {MAX_FRAMES:,} frames allowed.")
    numbered: dict[int, Path] = {}
    for path in paths:
        numbers = _NUMBER.findall(path.stem) or _NUMBER.findall(path.parent.name)
        if not numbers:
            raise InputError(f"{path}: no frame number in its name. Narrow the glob, or rename it.")
        whole, point, fraction = numbers[-1].partition(".")
        number = int(whole + fraction.ljust(6, "0")[:6] if point or timed else whole)
        if number >= 2**63:
            raise InputError(f"{path}: the number in its name is too long for a frame. Rename it.")
        if number in numbered:
            raise InputError(
                f"{numbered[number]} and {path} are both frame {numbers[-1]}, which is the last "
                "number in their names. Narrow the glob, or remove one."
            )
        numbered[number] = path
    return dict(sorted(numbered.items()))
