"""The table of capture formats.

This is imported while the Snakefile is parsed: all but `open_capture` only list and stat files
(and read the short index of a front end's masks, to know which to watch).
"""

from pathlib import Path
from typing import Any

from objecttwin.base.errors import InputError
from objecttwin.captures.bop import BopReader
from objecttwin.captures.capture import Capture
from objecttwin.captures.domains import Domain
from objecttwin.captures.frames import FramesReader
from objecttwin.captures.frozen import FrozenReader
from objecttwin.captures.instance_sources import declared_scan, watched_instance_files
from objecttwin.captures.polycam import PolycamReader
from objecttwin.captures.reader import Reader
from objecttwin.captures.replica import ReplicaReader
from objecttwin.captures.scannet import ScannetReader

READERS: dict[str, type[Reader[Any]]] = {
    "frames": FramesReader,
    "bop": BopReader,
    "scannet": ScannetReader,
    "replica": ReplicaReader,
    "polycam": PolycamReader,
    "frozen": FrozenReader,
}


def list_scenes(domain: Domain) -> list[str]:
    """Every scene under the domain's root, sorted, broken ones included."""
    if not domain.root.is_dir():
        raise InputError(f"{domain.root}: no such folder. Check the domain's `root`.")
    return sorted(READERS[domain.format].list_scenes(domain))


def scene_key(domain: Domain, name: str) -> str:
    """Equal for two spellings of one scene."""
    return READERS[domain.format].scene_key(name)


def scene_group(domain: Domain, scene: str) -> str:
    """What the format itself says this scene is a rescan of, or else the scene."""
    return READERS[domain.format].scene_group(scene)


def watched_paths(domain: Domain, scene: str) -> list[Path]:
    """Files and folders, present or not, on which what `open_capture` gives depends."""
    reader = READERS[domain.format](domain, scene)
    return list(dict.fromkeys([*reader.watched_paths(), *watched_instance_files(reader)]))


def open_capture(domain: Domain, scene: str) -> Capture:
    reader = READERS[domain.format](domain, scene)
    stream, scan = reader.stream, declared_scan(reader)
    sources = tuple(dict.fromkeys([*stream.sources, *scan.sources]))
    return Capture(stream.frames, sources, scan.read, stream.notes)
