"""The section on the colour measures, which have scores but no gaps."""

from objecttwin.formats.tables.terms import endpoint_order
from objecttwin.measures.table import measures_in
from objecttwin.report.blocks import Section, Table
from objecttwin.report.results import Results
from objecttwin.stats.wording import CELL, grouped, number


def section(results: Results) -> Section | None:
    measures = [one for one in measures_in(results.rows("scores")) if not one.has_gap]
    if not measures:
        return None
    rows = []
    for cell, own in results.by_cell("scores", population="conditional").items():
        by_endpoint = grouped(own, "endpoint")
        for endpoint in sorted(by_endpoint, key=endpoint_order(results.bounds)):
            scores = {row["measure"]: row for row in by_endpoint[endpoint]}
            if first := scores.get(measures[0].name):
                means = [number(scores[one.name]["score"], one.digits) for one in measures]
                if first["n_instances"]:
                    rows.append([*cell, endpoint, str(first["n_instances"]), *means])
    header = [*CELL, "placement", "objects", *(one.heading for one in measures)]
    return Section(
        "colour",
        "Colour",
        "Each coloured mesh, drawn without light, against its photograph, where it overlaps the "
        "object. More is better. A scan has no colour, so these are scores and not gaps. Each row "
        "is over its own objects; tables/paired.csv compares generators on the same ones.",
        None,
        [Table("colour", "Mean colour scores", header, rows, 3)],
    )
