"""The instances table as cells, whose endpoints line up with the scan instance by instance."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from objecttwin.base.errors import InputError
from objecttwin.formats.tables.schemas import TABLES
from objecttwin.formats.tables.terms import ANCHOR, DEPTH, OPTIONAL_COLUMNS, REQUIRED_COLUMNS, SCAN
from objecttwin.geometry.arrays import Mask
from objecttwin.stats.intervals import Row, Sample, Values

SCHEMA = pa.schema(
    TABLES["instances"].schema.field(name).with_nullable(True)
    for name in (*REQUIRED_COLUMNS, *OPTIONAL_COLUMNS)
)
_NO_ROWS = SCHEMA.empty_table()


@dataclass(frozen=True)
class Endpoint:
    """One row an instance of the domain, ordered by scene group, scene and instance."""

    table: pa.Table

    def values(self, column: str) -> Values:
        """NaN where null."""
        values = self.table[column].to_numpy()
        if column.endswith(DEPTH):
            return values
        # A lost object scores 0 even where the table left a blank: it must not drop out of a mean.
        lost = ~(self.has_status("visible") | self.has_status("failed"))
        return np.where(lost & np.isnan(values), 0.0, values)

    def has_status(self, status: str) -> Mask:
        return pc.equal(self.table["status"], status).to_numpy()


@dataclass(frozen=True)
class Population:
    members: Mask
    why_empty: str


@dataclass(frozen=True)
class Cell:
    domain: str
    generator: str
    scan: Endpoint
    endpoints: dict[str, Endpoint]
    scene_groups: list[str]
    scene_index: NDArray[np.int64]
    """Each instance's position in `scene_groups`."""

    @cached_property
    def conditional(self) -> Population:
        visible = self.endpoints[ANCHOR].has_status("visible")
        return Population(visible, "No instance is visible at anchor.")

    def populations(self, measure: str) -> dict[str, Population]:
        if measure == DEPTH:
            return {"conditional": self.conditional}
        everything = Population(np.ones(len(self.scene_index), bool), "")
        return {"conditional": self.conditional, "complete": everything}

    def key(self, endpoint: str, **more: str) -> Row:
        return {"domain": self.domain, "generator": self.generator, "endpoint": endpoint, **more}

    def loss(self, endpoint: str, column: str) -> Values:
        """Each instance's gap, signed so that positive means lost."""
        scan, placed = self.scan.values(column), self.endpoints[endpoint].values(column)
        return placed - scan if column.endswith(DEPTH) else scan - placed

    def sample(self, values: Values, population: Population, column: str) -> Sample:
        """The population's instances that have a value; `column` names what the others lack."""
        kept = population.members & ~np.isnan(values)
        scenes, sizes = np.unique(self.scene_index[kept], return_counts=True)
        why_empty = None
        if not len(values):
            why_empty = "The domain has no instances."
        elif not population.members.any():
            why_empty = population.why_empty
        elif not kept.any():
            why_empty = f"No instance of this population has {column} on both sides."
        names = tuple(self.scene_groups[scene] for scene in scenes)
        return Sample(values[kept], names, tuple(sizes.tolist()), why_empty)


def split_cells(instances: pa.Table, expected: Iterable[tuple[str, str]] = ()) -> list[Cell]:
    """The table's cells, sorted, with each expected (domain, generator) even if it has no rows."""
    blocks = _blocks(instances)
    generators: dict[str, set[str]] = defaultdict(set)
    for domain, generator in (*blocks, *expected):
        generators[domain].add(generator)
    return [
        cell
        for domain, names in sorted(generators.items())
        for cell in _domain_cells(
            domain, {name: blocks.get((domain, name), {}) for name in sorted(names)}
        )
    ]


def _blocks(instances: pa.Table) -> dict[tuple[str, str], dict[str, pa.Table]]:
    """(domain, generator) -> endpoint -> its rows, sorted by scene and instance."""
    for name in OPTIONAL_COLUMNS:
        if name not in instances.column_names:
            blank = pa.nulls(len(instances), SCHEMA.field(name).type)
            instances = instances.append_column(name, blank)
    block_key = ("domain", "generator", "endpoint")
    table = instances.select(SCHEMA.names).cast(SCHEMA)
    table = table.sort_by([(name, "ascending") for name in (*block_key, "scene", "instance")])
    sizes: Counter[tuple[str, ...]] = Counter()
    for batch in table.select(block_key).to_batches(10_000):
        sizes.update(zip(*batch.to_pydict().values(), strict=True))
    blocks: dict[tuple[str, str], dict[str, pa.Table]] = defaultdict(dict)
    start = 0
    for (domain, generator, endpoint), size in sizes.items():
        blocks[domain, generator][endpoint] = table.slice(start, size)
        start += size
    return blocks


def _domain_cells(domain: str, generators: dict[str, dict[str, pa.Table]]) -> list[Cell]:
    _check_protocol(domain, (rows for blocks in generators.values() for rows in blocks.values()))
    scan = generators.pop(SCAN, {}).get(SCAN, _NO_ROWS)
    ids = scan.select(["scene", "instance"])
    if len(set(zip(*ids.to_pydict().values(), strict=True))) < len(ids):
        raise InputError(f"{domain}: an instance has more than one scan row. Keep one of each.")
    groups = [
        row["scene_group"] or row["scene"]
        for row in scan.select(["scene", "scene_group"]).to_pylist()
    ]
    names = sorted(set(groups))
    position = {name: index for index, name in enumerate(names)}
    scene_index = np.array([position[group] for group in groups], np.int64)
    order = np.argsort(scene_index, kind="stable")
    ordered_scan = Endpoint(scan.take(order))
    cells = []
    for generator, blocks in generators.items():
        endpoints = {}
        for endpoint, rows in sorted({ANCHOR: _NO_ROWS, **blocks}.items()):
            if not rows.select(ids.column_names).equals(ids):
                raise InputError(
                    f"{domain}/{generator}: the {endpoint} rows are not one for each of the scan's "
                    f"{len(scan)} instances. Give every instance one row for each endpoint."
                )
            endpoints[endpoint] = Endpoint(rows.take(order))
        cells.append(Cell(domain, generator, ordered_scan, endpoints, names, scene_index[order]))
    return cells


def _check_protocol(domain: str, blocks: Iterable[pa.Table]) -> None:
    digests = {
        digest for rows in blocks for digest in rows["protocol"].drop_null().unique().to_pylist()
    }
    if len(digests) > 1:
        raise InputError(
            f"{domain}: its rows were measured under different protocols "
            f"({', '.join(sorted(digests))}). Score them all with the same settings."
        )
