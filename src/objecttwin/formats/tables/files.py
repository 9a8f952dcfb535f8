"""A table on disk: Parquet, and a CSV twin for people."""

from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from objecttwin.base.errors import InputError
from objecttwin.base.limits import MAX_TABLE_ROWS
from objecttwin.base.sheets import write_sheet
from objecttwin.formats.tables.names import LATER_TABLES
from objecttwin.formats.tables.origins import Origins, with_origins
from objecttwin.formats.tables.schemas import (
    FORMAT_VERSION,
    FORMAT_VERSION_KEY,
    LATER_COLUMNS,
    TABLES,
    TableSpec,
)

Rows: TypeAlias = Sequence[Mapping[str, Any]] | pa.Table

_BATCH_ROWS = 10_000


def as_table(name: str, rows: Rows, spec: TableSpec | None = None) -> pa.Table:
    """Puts the rows under the table's schema, sorted by key. Nullable columns may be left out."""
    spec = spec or TABLES[name]
    given = set(rows.column_names) if isinstance(rows, pa.Table) else set().union(*rows)
    if unknown := given.difference(spec.schema.names):
        raise ValueError(f"{name} has no column {', '.join(sorted(unknown))}")
    columns = []
    for field in spec.schema:
        if field.name not in given:
            column = pa.nulls(len(rows), field.type)
        elif isinstance(rows, pa.Table):
            column = rows[field.name].cast(field.type)
        else:
            column = pa.array([row.get(field.name) for row in rows], field.type)
        _check_column(name, field, column)
        columns.append(column)
    table = pa.Table.from_arrays(columns, schema=spec.schema)
    table = table.sort_by([(part, "ascending") for part in spec.key]).combine_chunks()
    _refuse_duplicates(name, table.select(spec.key))
    return table


def write_table(
    name: str,
    rows: Rows,
    folder: Path,
    spec: TableSpec | None = None,
    *,
    origins: Origins | None = None,
) -> None:
    """Writes NAME.parquet and NAME.csv, whose bytes do not depend on the rows' order.

    `origins` fill the column `depth_origin`, for rows that do not have it yet.
    """
    table = as_table(name, rows, spec)
    table = with_origins(table, origins) if origins else table
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=f".{name}-") as scratch:
        sheet, parquet = Path(scratch, f"{name}.csv"), Path(scratch, f"{name}.parquet")
        records = (row for batch in table.to_batches(_BATCH_ROWS) for row in batch.to_pylist())
        write_sheet(sheet, table.column_names, records)
        with parquet.open("wb") as file:
            pq.write_table(table, file, compression="zstd")
        for path in (sheet, parquet):
            path.replace(folder / path.name)


def read_table(name: str, folder: Path) -> pa.Table:
    """Reads NAME.parquet. A column that was added later is null, and such a table empty."""
    path = folder / f"{name}.parquet"
    schema = TABLES[name].schema
    if name in LATER_TABLES and not path.exists():
        return schema.empty_table()
    table = read_parquet(path, schema.names)
    known = {*table.column_names, *LATER_COLUMNS}
    if lacking := [column for column in schema.names if column not in known]:
        raise InputError(
            f"{path}: not an ObjectTwin {name} table, since it lacks {', '.join(lacking)}. "
            "Delete it and run the study again."
        )
    return with_nulls(table, schema)


def stored_deformations(folder: Path) -> dict[tuple[str, ...], str]:
    """Reads the `deformations` by their keys. Older results have no such table, and none."""
    if not (folder / "deformations.parquet").exists():
        return {}
    rows, key = read_table("deformations", folder).to_pylist(), TABLES["deformations"].key
    return {tuple(row[part] for part in key): row["deformation"] for row in rows}


def with_nulls(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Gives the schema's columns of a table, with nulls for those that it lacks."""
    for field in schema:
        if field.name not in table.column_names:
            table = table.append_column(field, pa.nulls(len(table), field.type))
    return table.select(schema.names)


def read_parquet(path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    """Reads those of `columns` that the file has, or all. A file in a newer format is refused."""
    try:
        # An open file, as Arrow takes some paths for URLs; no threads, which may hold it at exit.
        with path.open("rb") as file:
            parquet = pq.ParquetFile(file, pre_buffer=False)
            schema = parquet.schema_arrow
            version = int((schema.metadata or {}).get(FORMAT_VERSION_KEY, FORMAT_VERSION))
            if version > FORMAT_VERSION:
                raise InputError(
                    f"{path}: has table format {version}, and this ObjectTwin reads up to "
                    f"{FORMAT_VERSION}. Upgrade ObjectTwin."
                )
            if parquet.metadata.num_rows > MAX_TABLE_ROWS:
                raise InputError(f"{path}: has over {MAX_TABLE_ROWS:,} rows. Split it by domain.")
            present = columns and [one for one in columns if one in schema.names]
            table = parquet.read(present, use_threads=False)
            table.validate(full=True)
            return table
    except (OSError, ValueError, pa.ArrowException) as error:
        raise InputError(
            f"{path}: cannot be read as Parquet ({error}). Check the path, or write it again."
        ) from error


def _check_column(name: str, field: pa.Field, column: pa.Array | pa.ChunkedArray) -> None:
    if column.null_count and not field.nullable:
        raise ValueError(f"{name}.{field.name} must not be null")
    if pa.types.is_list(field.type):
        if set(pc.list_value_length(column).unique().to_pylist()) - {16, None}:
            raise ValueError(f"{name}.{field.name} must have 16 numbers")
        column = pc.list_flatten(column)
    if pa.types.is_floating(column.type) and not pc.all(pc.is_finite(column), min_count=0).as_py():
        raise ValueError(f"{name}.{field.name} must be finite")


def _refuse_duplicates(name: str, sorted_keys: pa.Table) -> None:
    if len(sorted_keys) < 2:
        return
    repeats = reduce(pc.and_, (pc.equal(part[1:], part[:-1]) for part in sorted_keys.columns))
    if pc.any(repeats).as_py():
        key = sorted_keys[1:].filter(repeats)[:1].to_pylist()[0]
        raise ValueError(f"{name} has two rows for {key}")
