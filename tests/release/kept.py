"""The folder that the release wrote, and ways to use it that are open to any user."""

import csv
import json
import subprocess
import sys
import tarfile
from pathlib import Path

import pyarrow.parquet as pq
from click.testing import CliRunner

from objecttwin.cli import main

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[1]
# Another processor's last bits can move a search's rounded pose, and so a sum over pixels.
TOLERANCE = 1e-5
# A row is known by those of these columns that it has.
_KEYS = {
    *("domain", "scene", "scene_group", "instance", "frame", "endpoint", "measure", "population"),
    *("generator", "generator_a", "generator_b", "views", "term", "variant"),
    *("model", "model_a", "model_b", "sample_id", "metric"),
}
# Their wording is free, so they are only held to be there or not.
_PROSE = {"note", "warnings", "metric_definitions", "objecttwin"}


def unpack(folder):
    with tarfile.open(HERE / "written_by_5350289.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # from Python 3.11.4
        archive.extractall(folder)
    return folder


def objecttwin(*arguments, status=0):
    """For a command that starts no workflow. Returns what it printed."""
    result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, f"{arguments}\n{result.output}"
    return result.output


def python(*arguments, status=0):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, timeout=600
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def launch(*arguments, status=0):
    """`objecttwin` in a process of its own, since a run holds a lock until its process ends."""
    return python("-c", "from objecttwin.cli import main; main()", *arguments, status=status)


def snakemake(*arguments, status=0):
    return python("-m", "snakemake", "-s", CHECKOUT / "Snakefile", *arguments, status=status)


def file_bytes(folder):
    files = filter(Path.is_file, Path(folder).rglob("*"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def read(path):
    """A JSON file's content, or a table's rows."""
    path = Path(path)
    if path.suffix == ".json":
        return json.loads(path.read_bytes(), object_hook=_with_corners_in_order)
    if path.suffix == ".parquet":
        return [
            row | ({"evidence": json.loads(row["evidence"])} if "evidence" in row else {})
            for row in pq.read_table(path).to_pylist()
        ]
    with path.open(newline="", encoding="utf-8-sig") as file:
        return [{name: _parsed(cell) for name, cell in row.items()} for row in csv.DictReader(file)]


def _with_corners_in_order(node):
    """Which corner of a least box comes first turns on a last bit."""
    if "corners" in node:
        node["corners"] = [sorted(axis) for axis in zip(*node["corners"], strict=True)]
    return node


def _parsed(cell):
    try:
        return json.loads(cell)
    except ValueError:
        return cell


def losses(old, new, where="", tolerance=TOLERANCE):
    """What `new` lacks or changes of `old`. New keys, columns and rows are no loss."""
    return list(_losses(old, new, where, tolerance))


def _losses(old, new, where, tolerance):
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key not in new:
                yield f"{where}/{key} is gone"
            elif key not in _PROSE:
                yield from _losses(value, new[key], f"{where}/{key}", tolerance)
            elif value and not new[key]:
                yield f"{where}/{key} is empty"
    elif _are_rows(old) and isinstance(new, list):
        names = sorted(_KEYS & old[0].keys())
        by_key = {}
        for row in new:
            by_key.setdefault(str([row.get(name) for name in names]), []).append(row)
        for row in old:
            key = str([row[name] for name in names])
            found = [losses(row, one, where + key, tolerance) for one in by_key.get(key, ())]
            yield from min(found, key=len, default=[f"{where}{key} is gone"])
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for place, pair in enumerate(zip(old, new, strict=True)):
            yield from _losses(*pair, f"{where}[{place}]", tolerance)
    elif isinstance(old, float) and isinstance(new, int | float):
        if not abs(old - new) <= tolerance:
            yield f"{where} was {old}, and is {new}"
    elif old != new:
        yield f"{where} was {old!r}, and is {new!r}"


def _are_rows(value):
    is_of_mappings = isinstance(value, list) and value and isinstance(value[0], dict)
    return is_of_mappings and _KEYS & value[0].keys()


def file_losses(old, new, *patterns, tolerance=TOLERANCE):
    """Of the tables and JSON files that each pattern finds in the folder `old`."""
    found = []
    for pattern in patterns:
        names = sorted(path.relative_to(old) for path in old.glob(pattern))
        assert names, f"{old} has no {pattern}"
        for name in names:
            pair = old / name, Path(new, name)
            found += losses(*map(read, pair), str(name), tolerance)
            if name.suffix == ".parquet":
                found += losses(*map(_column_types, pair), f"{name}, types")
    return found


def _column_types(path):
    schema = pq.read_schema(path)
    version = {"format_version": schema.metadata[b"objecttwin.format_version"]}
    return version | {f"`{column.name}`": str(column.type) for column in schema}
