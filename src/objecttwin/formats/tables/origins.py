"""The column `depth_origin`, by which every table says where its figures' depth came from."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import pyarrow as pa

from objecttwin.formats.tables.terms import DEPTH_ORIGIN, JOINER

Origins = Mapping[tuple[str, str], str]  # by domain and scene


def joined(origins: Iterable[str]) -> str:
    """Names several scenes' origins in one cell, such as `predicted+sensor`."""
    return JOINER.join(sorted({one for origin in origins for one in origin.split(JOINER)}))


def by_domain(origins: Origins) -> dict[str, str]:
    own = defaultdict(list)
    for (domain, _), origin in origins.items():
        own[domain].append(origin)
    return {domain: joined(each) for domain, each in sorted(own.items())}


def origins_in(table: pa.Table) -> Origins:
    """Reads them from a table with a row or more for each scene, as far as it has them."""
    columns = ["domain", "scene", DEPTH_ORIGIN]
    rows = table.select(columns).drop_null().group_by(columns, use_threads=False).aggregate([])
    return {(row["domain"], row["scene"]): row[DEPTH_ORIGIN] for row in rows.to_pylist()}


def with_origins(table: pa.Table, origins: Origins) -> pa.Table:
    """Fills the column: by each row's scene, or else its domain. An empty domain pools all."""
    known: dict[tuple[str, ...], str] = {("",): joined(origins.values())}
    known |= {(domain,): origin for domain, origin in by_domain(origins).items()}
    known |= {(*place,): origin for place, origin in origins.items()}
    parts = (table[name].to_pylist() for name in ("domain", "scene") if name in table.column_names)
    column = pa.array((known.get(place) or None for place in zip(*parts, strict=True)), pa.string())
    at = table.schema.get_field_index(DEPTH_ORIGIN)
    return table.set_column(at, table.schema.field(at), column)
