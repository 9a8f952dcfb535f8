"""Setting aside an exported twin that the study's results no longer bear out."""

from collections.abc import Callable, Iterator
from pathlib import Path

from objecttwin.base.digests import digest_if_readable
from objecttwin.base.errors import InputError
from objecttwin.base.files import read_json_or_none
from objecttwin.formats.layout import TWIN_MANIFEST, TWIN_VERSION, Layout
from objecttwin.formats.outdated import keep_edits, remove_emptied, set_aside
from objecttwin.formats.tables.files import read_table
from objecttwin.formats.tables.terms import KEY
from objecttwin.jobs.journal import is_inside

_PLACED = (*KEY, "status", "asset_sha256", "world_from_asset")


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
        rows = read_table("transforms", folder).select(_PLACED).to_pylist()
        cells = {(row["domain"], row["generator"]) for row in rows if row["generator"]}
        tables = (read_table("instances", layout.cell(*cell)).select(_PLACED) for cell in cells)
        scored = {repr(row) for table in tables for row in table.to_pylist()}
    except InputError:
        return False
    return all(
        repr(row) in scored if row["generator"] else has_scene(row["domain"], row["scene"])
        for row in rows
    )
