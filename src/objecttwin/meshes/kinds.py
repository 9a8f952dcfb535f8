"""What a file is, when it is not the mesh that its name promises."""

import re
from contextlib import suppress
from pathlib import Path

_HEAD_BYTES = 4096
_EXPORT = "which is not read. Export it as a GLB."
_UNPACK = "Unpack it, and name the mesh inside."
LFS_POINTER = "is a Git LFS pointer, not the mesh. Run 'git lfs pull'."
SPLAT = "holds Gaussian splats, not a surface. Export a triangle mesh."
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".7z", ".rar")
_SPLAT_SUFFIXES = (".splat", ".ksplat", ".spz", ".sog")

# By how a file starts. A USDZ and a 3MF are zips, so they come first.
_UNREAD = {
    rb"version https://git-lfs": LFS_POINTER,
    rb"Kaydara FBX Binary|; FBX ": f"is an FBX file, {_EXPORT}",
    rb"PK\x03\x04.{26}[^\0]{0,200}?\.usd": f"is a USDZ file, {_EXPORT}",
    rb"PXR-USDC|#usda": f"is a USD file, {_EXPORT}",
    rb"PK\x03\x04.*3D/3dmodel\.model": f"is a 3MF file, {_EXPORT}",
    rb"BLENDER": f"is a Blender file, {_EXPORT}",
    rb"DRACO": f"is a bare Draco file, {_EXPORT}",
    rb"C?N?OFF\s": f"is an OFF file, {_EXPORT}",
    rb"\s*<.*<COLLADA": f"is a COLLADA file, {_EXPORT}",
    rb"PK\x03\x04": f"is a zip archive. {_UNPACK}",
    rb"\x1f\x8b\x08|7z\xbc\xaf|Rar!|.{257}ustar": f"is an archive. {_UNPACK}",
    rb"\x89PNG|\xff\xd8\xff": "is an image, not a mesh. Check the path.",
    rb"(?i:\s*<(!doctype html|html))": "is a web page, not a mesh. Download the mesh again.",
}
_READ = {
    rb"glTF": ("a GLB", ".glb"),
    rb'\s*\{.*"(asset|accessors|scenes)"\s*:': ("a glTF", ".gltf"),
    rb"ply\s+(format|comment)": ("a PLY", ".ply"),
    rb"\s*solid.*facet\s+normal": ("an STL", ".stl"),
    rb"([^\0]*[\r\n])?v(\s+[-+.0-9eE]+){3}": ("an OBJ", ".obj"),
}


def other_kind(path: Path) -> str | None:
    """Says what the file is and what to do, if its first bytes belie its suffix."""
    suffix, head, size = path.suffix.lower(), b"", 0
    with suppress(OSError):
        if path.is_file():  # opening a named pipe would block
            with path.open("rb") as stream:
                head, size = stream.read(_HEAD_BYTES), path.stat().st_size
    if suffix in _SPLAT_SUFFIXES:
        return SPLAT
    for start, reason in _UNREAD.items():
        if re.match(start, head, re.DOTALL):
            return reason
    kind = next((one for start, one in _READ.items() if re.match(start, head, re.DOTALL)), None)
    if size > 84 and size == 84 + 50 * int.from_bytes(head[80:84], "little"):
        kind = "an STL", ".stl"
    if kind is None or kind[1] == suffix or {kind[1], suffix} == {".glb", ".gltf"}:
        return None
    return f"is {kind[0]} file under another suffix. Rename it to end in {kind[1]}."


def unpack_hint(missing: Path) -> str:
    """Says to unpack the archive that stands where a folder of this path should be, if one does."""
    for folder in missing.parents[:-1]:
        archives = [folder.with_name(folder.name + suffix) for suffix in ("", *ARCHIVE_SUFFIXES)]
        with suppress(OSError):
            if folder.is_dir():
                break
            for archive in archives:
                if archive.name.lower().endswith(ARCHIVE_SUFFIXES) and archive.is_file():
                    return f" {archive} is an archive: unpack it first."
    return ""
