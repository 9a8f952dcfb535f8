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
from objecttwin.formats.tables.files import with_nulls
from objecttwin.formats.tables.schemas import TABLES
from objecttwin.formats.tables.terms import ANCHOR, DEPTH_ORIGIN, KEY, SCAN
from objecttwin.geometry.arrays import Mask
from objecttwin.measures.interface import Measure
from objecttwin.measures.table import MEASURES
from objecttwin.stats.intervals import Row, Sample, Values

_MEASURE_OF = {column: measure for measure in MEASURES.values() for column in measure.columns}
REQUIRED_COLUMNS = (*KEY, "status", *(one.name for one in MEASURES.values() if one.is_required))
_OPTIONAL_FACTS = (
    *("scene_group", "protocol", "input_sha256", "yaw_ambiguous", "label", "in_frame"),
    DEPTH_ORIGIN,
)
OPTIONAL_COLUMNS = (*_OPTIONAL_FACTS, *(one for one in _MEASURE_OF if one not in REQUIRED_COLUMNS))
SCHEMA = pa.schema(
    TABLES["instances"].schema.field(name).with_nullable(True)
    for name in (*REQUIRED_COLUMNS, *OPTIONAL_COLUMNS)
)


@dataclass(frozen=True)
class Endpoint:
    """One row an instance of the domain, ordered by scene group, scene and instance."""

    table: pa.Table

    def values(self, column: str) -> Values:
        """Gives a measure's column, with NaN for null."""
        values, if_lost = self.table[column].to_numpy(), _MEASURE_OF[column].lost
        if if_lost is None:
            return values
        # Even where the table left a blank: a lost object must not drop out of a mean.
        is_lost = ~(self.has_status("visible") | self.has_status("failed"))
        return np.where(is_lost & np.isnan(values), if_lost, values)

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
    measures: list[Measure]
    """The required measures, and the others that were taken in the domain."""

    @cached_property
    def conditional(self) -> Population:
        visible = self.endpoints[ANCHOR].has_status("visible")
        return Population(visible, "No instance is visible at anchor.")

    @cached_property
    def in_frame(self) -> Mask | None:
        """Marks what the one frame that the generator saw shows. None if it saw more."""
        flags = self.endpoints[ANCHOR].table["in_frame"]
        return flags.fill_null(True).to_numpy() if flags.null_count < len(flags) else None

    @cached_property
    def gap_measures(self) -> list[Measure]:
        return [measure for measure in self.measures if measure.has_gap]

    def populations(self, measure: Measure) -> dict[str, Population]:
        if measure.lost is None:
            return {"conditional": self.conditional}
        everything = Population(np.ones(len(self.scene_index), bool), "")
        return {"conditional": self.conditional, "complete": everything}

    def key(self, endpoint: str, **more: str) -> Row:
        return {"domain": self.domain, "generator": self.generator, "endpoint": endpoint, **more}

    def loss(self, endpoint: str, column: str) -> Values:
        """Gives each instance's gap, signed so that positive means lost."""
        scan, placed = self.scan.values(column), self.endpoints[endpoint].values(column)
        return _MEASURE_OF[column].lead(scan, placed)

    def sample(self, values: Values, population: Population, column: str) -> Sample:
        """Keeps the members that have a value; `column` names what the others lack."""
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
    """Splits the table into sorted cells. An expected (domain, generator) needs no rows."""
    blocks = _blocks(instances)
    generators: dict[str, set[str]] = defaultdict(set)
    for domain, generator in (*blocks, *expected):
        generators[domain].add(generator)
    cells = []
    for domain, names in sorted(generators.items()):
        own = {name: blocks.get((domain, name), {}) for name in sorted(names)}
        cells += _domain_cells(domain, own)
    return cells


def _blocks(instances: pa.Table) -> dict[tuple[str, str], dict[str, pa.Table]]:
    """Splits the rows by (domain, generator) and endpoint, each sorted by scene and instance."""
    block_key = ("domain", "generator", "endpoint")
    table = with_nulls(instances, SCHEMA).cast(SCHEMA)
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
    scan = generators.pop(SCAN, {}).get(SCAN, SCHEMA.empty_table())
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
    measures = _taken(scan, [rows for blocks in generators.values() for rows in blocks.values()])
    cells = []
    for generator, blocks in generators.items():
        endpoints = {}
        for endpoint, rows in sorted({ANCHOR: SCHEMA.empty_table(), **blocks}.items()):
            if not rows.select(ids.column_names).equals(ids):
                raise InputError(
                    f"{domain}/{generator}: the {endpoint} rows are not one for each of the scan's "
                    f"{len(scan)} instances. Give every instance one row for each endpoint."
                )
            endpoints[endpoint] = Endpoint(rows.take(order))
        cells.append(
            Cell(domain, generator, ordered_scan, endpoints, names, scene_index[order], measures)
        )
    return cells


def _taken(scan: pa.Table, placed: list[pa.Table]) -> list[Measure]:
    """Lists a domain's measures: by the scan's values, or the assets' where it can have none."""
    return [
        one
        for one in MEASURES.values()
        if one.is_required
        or any(
            rows[one.name].null_count < len(rows) for rows in ([scan] if one.has_gap else placed)
        )
    ]


def _check_protocol(domain: str, blocks: Iterable[pa.Table]) -> None:
    digests = {
        digest for rows in blocks for digest in rows["protocol"].drop_null().unique().to_pylist()
    }
    if len(digests) > 1:
        raise InputError(
            f"{domain}: its rows were measured under different protocols "
            f"({', '.join(sorted(digests))}). Score them all with the same settings."
        )
