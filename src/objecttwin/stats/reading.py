"""An instances table that anyone may have made, checked before any statistic is taken."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from objecttwin.base.errors import InputError
from objecttwin.base.sheets import stream_sheet
from objecttwin.formats.tables.files import read_parquet
from objecttwin.formats.tables.schemas import OPTIONAL_MEASURE_COLUMNS
from objecttwin.formats.tables.terms import (
    ANCHOR,
    DEPTH_ORIGIN,
    KEY,
    PREDICTED,
    RENDERED,
    SCAN,
    SENSOR,
    STATUSES,
)
from objecttwin.measures.interface import Measure
from objecttwin.measures.table import MEASURES
from objecttwin.stats.cells import OPTIONAL_COLUMNS, REQUIRED_COLUMNS, SCHEMA

_BATCH_ROWS = 10_000
# A table from before these were read may have a `score` or a `label_id` of its own.
_EXACT = {"label", DEPTH_ORIGIN, *OPTIONAL_MEASURE_COLUMNS}
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)
_BLANKS = {"", "na", "n/a", "#n/a", "<na>", "nan", "none", "null"}
_FLAGS = {
    **dict.fromkeys(["true", "yes", "y", "1", "1.0", "wahr", "vrai", "verdadero"], True),
    **dict.fromkeys(["false", "no", "n", "0", "0.0", "falsch", "faux", "falso"], False),
}


def read_instances(path: Path) -> pa.Table:
    """Reads the columns that the statistics use from Parquet or CSV. Absent ones are null."""
    if path.suffix.lower() in (".parquet", ".pq"):
        unit, records = "row", _parquet_records(path)
    else:
        sheet = stream_sheet(path, REQUIRED_COLUMNS, OPTIONAL_COLUMNS, _EXACT)
        unit, records = "line", ((row.line, row.cells) for row in sheet)
    ledger = _Ledger(path, unit)
    rows = (ledger.enter(number, cells) for number, cells in records)
    batches = []
    while batch := list(islice(rows, _BATCH_ROWS)):
        batches.append(pa.RecordBatch.from_pylist(batch, SCHEMA))
    ledger.check_complete()
    return pa.Table.from_batches(batches, SCHEMA)


def _parquet_records(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Gives rows as text, which is exact for floats, so that both formats get the same checks."""
    table = read_parquet(path, SCHEMA.names)
    if lacking := [name for name in REQUIRED_COLUMNS if name not in table.column_names]:
        raise InputError(
            f"{path}: has no column named {' or '.join(lacking)}. "
            f"It needs {', '.join(REQUIRED_COLUMNS)}."
        )
    rows = (row for batch in table.to_batches(_BATCH_ROWS) for row in batch.to_pylist())
    for number, row in enumerate(rows, start=1):
        cells = {name: "" if cell is None else str(cell).strip() for name, cell in row.items()}
        yield number, cells


def _parse_row(cells: dict[str, str]) -> dict[str, Any]:
    row: dict[str, Any] = {name: cell or None for name, cell in cells.items()}
    for name in (*KEY, "status"):
        if not row[name]:
            raise ValueError(f"{name} is empty. Fill it in.")
    row["status"] = re.sub(r"[\s-]", "_", row["status"].lower())
    if row["status"] not in STATUSES:
        raise ValueError(f"unknown status {cells['status']!r}. Use one of {', '.join(STATUSES)}.")
    row["endpoint"] = row["endpoint"].lower()
    if (row["generator"].lower() == SCAN) != (row["endpoint"] == SCAN):
        raise ValueError("the scan's rows, and no others, have `scan` as generator and endpoint.")
    if row["endpoint"] == SCAN:
        row["generator"] = SCAN
    if row["status"] == "failed" and row["endpoint"] in (SCAN, ANCHOR):
        raise ValueError("only a control can be `failed`. With no usable asset, write `missing`.")
    for measure in MEASURES.values():
        for column in measure.columns:
            row[column] = _value(measure, column, cells.get(column, ""), row["status"])
    for name in ("yaw_ambiguous", "in_frame"):
        flag = cells.get(name, "").lower()
        if flag not in _FLAGS and flag not in _BLANKS:
            raise ValueError(f"{name} is {flag!r}. Write true or false, or leave it empty.")
        row[name] = _FLAGS.get(flag)
    origin = cells.get(DEPTH_ORIGIN, "").lower()
    if origin not in (SENSOR, PREDICTED, RENDERED, *_BLANKS):
        raise ValueError(f"{DEPTH_ORIGIN} is {origin!r}. Write sensor, predicted or rendered.")
    row[DEPTH_ORIGIN] = None if origin in _BLANKS else origin
    digest = cells.get("input_sha256", "").lower()
    row["input_sha256"] = None if digest in _BLANKS else digest
    return row


def _value(measure: Measure, column: str, cell: str, status: str) -> float | None:
    """Reads one of a measure's cells. In a lost object's row, 0 also stands for no value."""
    is_lost, is_needed = status not in ("visible", "failed"), column in REQUIRED_COLUMNS
    if cell.lower() in _BLANKS:
        if is_needed and not is_lost and measure.lost is not None:
            raise ValueError(f"a {status} row has no {column}. Fill it in, or change the status.")
        return measure.lost if is_needed else None
    if not _NUMBER.fullmatch(cell):
        raise ValueError(f"{column} is {cell!r}. Write a plain number, such as 0.75.")
    # No measure reaches a thousand, so a comma can only be a decimal one.
    value, (least, most) = float(cell.replace(",", ".")), measure.valid
    if not least <= value <= most:
        unit = f"in {measure.unit}" if measure.unit else "as a share"
        raise ValueError(f"{column} is {cell}, outside {least:g} to {most:g}. Give it {unit}.")
    if is_lost and value not in (0, measure.lost):
        raise ValueError(f"{column} is {value}, but {status} has none. Correct one of them.")
    return measure.lost if is_lost else value


class _Ledger:
    """Remembers where each row was, to name the line in faults that span rows."""

    def __init__(self, path: Path, unit: str) -> None:
        self._path, self._unit = path, unit
        # (domain, generator, endpoint) -> (scene, instance) -> line
        self._lines: dict[tuple[str, str, str], dict[tuple[str, str], int]] = defaultdict(dict)
        self._ids: dict[str, str] = {}  # as first spelt: a Mac writes accents as characters apart
        self._agreed: dict[tuple[str, ...], tuple[str, int]] = {}

    def enter(self, number: int, cells: dict[str, str]) -> dict[str, Any]:
        try:
            row = _parse_row(cells)
        except ValueError as error:
            raise self._fault(number, str(error)) from error
        for name in KEY:
            row[name] = self._ids.setdefault(unicodedata.normalize("NFC", row[name]), row[name])
        domain, scene, instance, generator, endpoint = (row[name] for name in KEY)
        first = self._lines[domain, generator, endpoint].setdefault((scene, instance), number)
        if first != number:
            raise self._fault(
                number,
                f"repeats {self._unit} {first} ({domain}, {scene}, {instance}, {generator}, "
                f"{endpoint}). Remove one, or check that a spreadsheet did not shorten the ids.",
            )
        if row.get("protocol"):
            self._agree(number, "protocol", row["protocol"], domain)
        if row[DEPTH_ORIGIN]:
            self._agree(number, DEPTH_ORIGIN, row[DEPTH_ORIGIN], domain, scene)
        if row.get("scene_group") or endpoint == SCAN:
            self._agree(number, "scene_group", row.get("scene_group") or scene, domain, scene)
        return row

    def check_complete(self) -> None:
        if all(generator == SCAN for _, generator, _ in self._lines):
            raise InputError(f"{self._path}: has no generator's rows. Add them below the header.")
        for (domain, generator, endpoint), lines in self._lines.items():
            scan = self._lines.get((domain, SCAN, SCAN), {})
            if generator != SCAN and (domain, generator, ANCHOR) not in self._lines:
                raise self._fault(
                    min(lines.values()),
                    f"{domain}/{generator} has no `anchor` endpoint. Name its primary one so.",
                )
            for (scene, instance), number in lines.items():
                if (scene, instance) not in scan:
                    raise self._fault(
                        number,
                        f"{domain}/{scene}/{instance} has no scan row. Add one, with `scan` as "
                        "its generator and endpoint.",
                    )
            for (scene, instance), number in scan.items():
                if (scene, instance) not in lines:
                    raise self._fault(
                        number,
                        f"{generator} has no {endpoint} row for {domain}/{scene}/{instance}. "
                        "Add one, with status `missing` if there is no asset.",
                    )

    def _agree(self, number: int, column: str, value: str, *owner: str) -> None:
        first, line = self._agreed.setdefault((column, *owner), (value, number))
        if value != first:
            raise self._fault(
                number,
                f"{column} is {value!r}, but {first!r} on {self._unit} {line}. "
                f"All rows of {'/'.join(owner)} must have the same {column}.",
            )

    def _fault(self, number: int, message: str) -> InputError:
        return InputError(f"{self._path}, {self._unit} {number}: {message}")
