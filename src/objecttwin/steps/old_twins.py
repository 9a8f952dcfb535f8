"""Setting aside an exported twin that the study's results no longer bear out."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from objecttwin.base.digests import digest_if_readable
from objecttwin.base.errors import InputError
from objecttwin.base.files import read_json_or_none
from objecttwin.formats.layout import TWIN_MANIFEST, TWIN_VERSION, Layout
from objecttwin.formats.outdated import keep_edits, remove_emptied, set_aside
from objecttwin.formats.tables.files import read_table
from objecttwin.formats.tables.terms import KEY
from objecttwin.jobs.journal import is_inside

_PLACED = (*KEY, "status", "asset_sha256", "world_from_asset")
_SCORE = "mask_iou"


def set_aside_twins(layout: Layout, has_scene: Callable[[str, str], bool]) -> Iterator[str]:
    """Moves each such twin to `outdated/`, but for picks that the user edited, and says so."""
    for manifest in sorted(layout.twins.glob(f"*/{TWIN_MANIFEST}")):
        folder, written = manifest.parent, read_json_or_none(manifest, TWIN_VERSION)
        if not written or _is_current(layout, folder, has_scene):
            continue
        picks, name = folder / "picks.csv", folder.relative_to(layout.root)
        ours = {name: sha for name, sha in written.get("scenes", {}).items() if is_inside(name)}
        ours["transforms.csv"] = written.get("transforms")
        keep_edits(layout, {folder / file: [sha256] for file, sha256 in ours.items()})
        files = [*(folder / file for file in ours), folder / "transforms.parquet", manifest]
        files += [picks] * (digest_if_readable(picks) == written.get("picks"))
        set_aside(layout, files)
        remove_emptied(layout, files)
        yield f"{name} was of earlier results, and is now in outdated/. Export it again."


def _is_current(layout: Layout, folder: Path, has_scene: Callable[[str, str], bool]) -> bool:
    try:
        rows = read_table("transforms", folder).to_pylist()
        cells = {(row["domain"], row["generator"]) for row in rows if row["generator"]}
        tables = (
            read_table("instances", layout.cell(*cell)).select([*_PLACED, _SCORE]) for cell in cells
        )
        scored = {_placed(row): row[_SCORE] for table in tables for row in table.to_pylist()}
    except InputError:
        return False
    return all(
        _is_scored(row, scored) if row["generator"] else has_scene(row["domain"], row["scene"])
        for row in rows
    )


def _is_scored(row: dict[str, Any], scored: dict[str, float | None]) -> bool:
    """Another deformation may keep the matrix, and shows only in the score."""
    return _placed(row) in scored and (not row["deformed"] or scored[_placed(row)] == row[_SCORE])


def _placed(row: dict[str, Any]) -> str:
    return repr([row[column] for column in _PLACED])
