"""Writing files so that a killed job or a full disk leaves the old one or the new, never a part."""

import hashlib
import io
import json
import os
import shutil
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any

from objecttwin.base.digests import digest_if_readable
from objecttwin.base.errors import InputError, writing

if TYPE_CHECKING:
    from PIL.Image import Image


# Is told of each file before it is begun, and of its finished content before that takes its place.
witness: ContextVar[Callable[[Path, Path | None], None]] = ContextVar(
    "witness", default=lambda _path, _content: None
)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a temporary path, which takes the place of `path` if the block ends well."""
    temporary = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with writing(path):
            witness.get()(path, None)
            path.parent.mkdir(parents=True, exist_ok=True)
            yield temporary
            witness.get()(path, temporary)
            temporary.replace(path)
    except PermissionError as error:
        if error.filename in (str(temporary), temporary):  # a name that tells the user nothing
            error.filename, error.filename2 = str(path.absolute()), None
        raise
    finally:
        with suppress(OSError):
            temporary.unlink()


def user_cache(name: str) -> Path:
    """Gives a folder for what all of a user's studies share, and that may be deleted."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(os.environ.get("OBJECTTWIN_CACHE") or Path(home, "objecttwin"), name)


def clear_partials(folder: Path) -> None:
    """Deletes what a killed job left, in a folder that no other job is writing to."""
    for path in folder.rglob(".*.partial"):
        path.unlink()


def copy_unless_there(source: Path, destination: Path, sha256: str) -> None:
    if digest_if_readable(destination) != sha256:
        with replacing(destination) as temporary:
            shutil.copyfile(source, temporary)


def remove_unchanged(folder: Path, before: Mapping[str, str], kept: Collection[str]) -> None:
    """Deletes the files in `before` (name to SHA-256) that are neither kept nor edited since."""
    for name, sha256 in before.items():
        if name not in kept and digest_if_readable(folder / name) == sha256:
            (folder / name).unlink()


def write_image(path: Path, image: "Image", kind: str, **options: Any) -> None:
    # Given a path, Pillow takes a JPEG's short last write, on a full disk, for a whole one.
    image.save(encoded := io.BytesIO(), kind, **options)
    with replacing(path) as temporary:
        temporary.write_bytes(encoded.getvalue())


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: Path, value: Any, indent: int | None = None) -> None:
    write_text(path, json.dumps(value, sort_keys=True, allow_nan=False, indent=indent) + "\n")


def read_unaltered(path: Path, sha256: str | None, fix: str) -> bytes:
    """Reads a file that a job wrote, and refuses it if it no longer has this digest."""
    content = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(content).hexdigest() != sha256:
        raise InputError(f"{path.resolve()}: missing or altered. {fix}")
    return content


def read_json(path: Path, newest_version: int) -> dict[str, Any]:
    """Reads one of our own records, each of which has a `format_version`."""
    try:
        record = json.loads(path.read_bytes())
        version = record["format_version"]
        is_newer = version > newest_version
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from error
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: damaged. Run the study again to rebuild it.") from error
    if is_newer:
        raise InputError(
            f"{path}: in format {version}, from a newer ObjectTwin. Upgrade to read it."
        )
    return record


def read_json_or_none(path: Path, newest_version: int) -> dict[str, Any] | None:
    """Reads a record that is simply made again when it is absent or damaged."""
    try:
        return read_json(path, newest_version)
    except InputError:
        return None
