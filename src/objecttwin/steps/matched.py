"""What later jobs read in the record of a `match` job."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from objecttwin.assets.listing import Assignment, example_path
from objecttwin.base.files import read_unaltered
from objecttwin.base.names import counted, some_of
from objecttwin.formats.tables.terms import NO_COLOUR
from objecttwin.meshes.kinds import unpack_hint

FAILURES = {
    "missing": "the scene has no file",
    "invalid": "the scene cannot be read",
    "unaligned": "the scene was not aligned",
}


class Matched:
    def __init__(self, record: Mapping[str, Any]) -> None:
        self._record = record
        (self.row,) = record["rows"]["whole_scenes"]

    def assets(self, results: Path) -> dict[str, Assignment]:
        """Gives each matched instance its file, named for the parts in it."""
        record, assets = self._record, {}
        for instance, name in record["files"].items():
            read_unaltered(results / name, record["published"][name], "Run again to restore it.")
            pose, parts = tuple(self.row["world_from_scene"]), some_of(record["parts"][instance], 3)
            assets[instance] = Assignment(results / name, parts, world_from_asset=pose)
        return assets

    def in_frame(self, instance: str) -> bool | None:
        shown = self._record["in_frame"]
        return None if shown is None else instance in shown

    def why_missing(self, instance: str) -> str:
        if self.in_frame(instance) is False:
            return f"no part, and not in frame {self.row['seen_frame']}"
        return FAILURES.get(self.row["status"], "no part")


def no_scene_found(task: Mapping[str, Any]) -> str:
    """Says where one `match` job's pattern looked, for a generator with no file at all."""
    path = example_path(task["listing"], {key: task[key] for key in ("domain", "scene")})
    return (
        f"the pattern {task['listing']['source']!r} finds no scene. It looked for paths such as "
        f"{path}. Correct the generator's `scene`.{unpack_hint(Path(str(path)))}"
    )


def scene_warnings(cell: str, rows: list[dict[str, Any]]) -> Iterator[str]:
    """Writes a warning for each failure and doubt among a cell's rows of `whole_scenes`."""
    if absent := [row["scene"] for row in rows if row["status"] == "missing"]:
        yield f"{cell}: `scene` finds no file for {some_of(absent)}, whose instances score 0."
    for row in rows:
        if row["status"] in ("invalid", "unaligned"):
            failure = FAILURES[row["status"]]
            yield f"{cell}: {row['scene']}: {failure}, so its instances score 0: {row['note']}."
        elif row["doubt"]:
            yield f"{cell}: {row['scene']}: {row['doubt']}."
    if plain := [row for row in rows if NO_COLOUR in (row["note"] or "")]:
        yield (
            f"{cell}: in {counted(len(plain), 'scene')}, a file's colours cannot be read, and are "
            f"left out. The first is {plain[0]['scene']}: {plain[0]['note']}."
        )
