"""A results folder's tables as data frames."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from objecttwin.base.errors import InputError
from objecttwin.formats.layout import Layout
from objecttwin.formats.tables.files import read_parquet, with_nulls
from objecttwin.formats.tables.names import BENCH_TABLES, CELL_TABLES
from objecttwin.formats.tables.schemas import TABLES

if TYPE_CHECKING:
    from pandas import DataFrame


def load_tables(results: str | os.PathLike[str]) -> dict[str, "DataFrame"]:
    """Loads a results folder's tables by name, as pandas data frames.

    Where only some cells have run, their rows are put together. A column that was added after the
    table was written is null.
    """
    if find_spec("pandas") is None:
        raise InputError('load_tables needs pandas: pip install "objecttwin[pandas]"')
    layout = Layout(Path(results))
    frames = {
        name: _read(path).to_pandas()
        for folder in (layout.root, layout.tables, layout.sensitivity)
        for name in (*TABLES, *BENCH_TABLES)
        if (path := folder / f"{name}.parquet").is_file()
    }
    for name in CELL_TABLES:
        if name not in frames and (paths := sorted(layout.cells.glob(f"*/*/{name}.parquet"))):
            frames[name] = _of_cells(name, paths)
    if not frames:
        raise InputError(f"{results} holds no tables. Give the results folder of `objecttwin run`.")
    return frames


def _read(path: Path) -> pa.Table:
    table = read_parquet(path)
    return with_nulls(table, TABLES[path.stem].schema) if path.stem in TABLES else table


def _of_cells(name: str, paths: list[Path]) -> "DataFrame":
    key = [*TABLES[name].key]
    table = pa.concat_tables(map(_read, paths), promote_options="default")
    # Every cell holds its domain's scan rows.
    frame = table.sort_by([(part, "ascending") for part in key]).to_pandas()
    return frame.drop_duplicates(key, ignore_index=True)
