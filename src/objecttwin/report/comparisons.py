"""The sections that set instances side by side: generator against generator, coverage and depth."""

from objecttwin.base.names import counted
from objecttwin.formats.tables.terms import ANCHOR
from objecttwin.measures.coverage import MEASURE as COVERAGE
from objecttwin.measures.depth_l1_m import MEASURE as DEPTH
from objecttwin.measures.table import HEADLINE
from objecttwin.report.blocks import Panel, Scatter, Section, Table, axis_over
from objecttwin.report.results import Results, Row, gap_of, instance_of
from objecttwin.stats.wording import CELL, estimate, interval, number

PLOTTED = COVERAGE, DEPTH  # against each other, in a section of their own
_MOST_PAIRS = 24


def paired(results: Results) -> Section | None:
    pairs = results.rows("paired", endpoint=ANCHOR, measure=HEADLINE.name)
    if not pairs:
        return None
    drawn = sorted(
        (row for row in pairs if row["n_instances"]),
        key=lambda row: bool({row["generator_a"], row["generator_b"]} & results.baselines.keys()),
    )
    lead = (
        "Each point is an object that both generators delivered, at anchor. Above the diagonal, "
        f"the generator on the upright axis has the higher {HEADLINE.title}."
    )
    if any(row["same_input"] == "unknown" for row in drawn):
        lead += " Where the table says unknown, nothing shows that both had the same input image."
    if len(drawn) > _MOST_PAIRS:
        lead += f" {_MOST_PAIRS} of the {len(drawn)} pairs are drawn; the table has all."
    by_domain = sorted(drawn[:_MOST_PAIRS], key=lambda row: row["domain"])
    panels = [_pair(results, row) for row in by_domain]
    ids = "domain", "generator_a", "generator_b", "same_input"
    columns = *ids, "n_instances", "wins", "losses", "ties"
    rows = [[*(str(row[one]) for one in columns), *estimate(row, "difference")] for row in pairs]
    header = ["domain", "A", "B", "same input", "objects", "A wins", "B wins", "ties"]
    header += ["A minus B", *results.interval_names.values()]
    table = Table("paired", f"Paired {HEADLINE.title} at anchor", header, rows, len(ids))
    figure = Scatter(panels) if panels else None
    return Section("paired", "Generator against generator", lead, figure, [table])


def _pair(results: Results, pair: Row) -> Panel:
    domain, a, b = pair["domain"], pair["generator_a"], pair["generator_b"]
    of_b = {instance_of(row): row for row in results.visible[domain, b]}
    points = [
        (other[HEADLINE.name], row[HEADLINE.name])
        for row in results.visible[domain, a]
        if (other := of_b.get(instance_of(row)))
        and len({row["input_sha256"], other["input_sha256"]} - {None}) < 2
    ]
    note = (
        f"{a} wins {pair['wins']:,}, loses {pair['losses']:,}, ties {pair['ties']:,}\n"
        f"difference {number(pair['difference'])}"
    )
    if pair["ci_low"] is not None:
        note += f", bootstrap {interval(pair, 'ci')}"
    if pair["t_low"] is not None:
        note += f"\njackknife t {interval(pair, 't')}"
    if pair["n_input_mismatch"]:
        note += f"\n{pair['n_input_mismatch']:,} left out: their inputs differ"
    axes = axis_over(b, [1]), axis_over(a, [1])
    return Panel(f"{domain}: {HEADLINE.title}", note, *axes, points, has_diagonal=True)


def coverage_and_depth(results: Results) -> Section | None:
    points = {
        cell: [
            (gap_of(row, row["scan"], COVERAGE), gap_of(row, row["scan"], DEPTH))
            for row in rows
            if row[DEPTH.name] is not None
        ]
        for cell, rows in results.visible.items()
    }
    panels, rows = [], []
    for cell, found in results.by_cell("gaps", endpoint=ANCHOR, population="conditional").items():
        gaps = {row["measure"]: [str(row["n_instances"]), *estimate(row, "gap")] for row in found}
        rows += [[*cell, measure.heading, *gaps[measure.name]] for measure in PLOTTED]
        if own := points.get(cell):
            # One scale a domain: rooms and tabletops differ tenfold.
            depths_m = (y for other in points if other[0] == cell[0] for _, y in points[other])
            coverage, depth = (gaps[measure.name][1] for measure in PLOTTED)
            note = f"gaps: coverage {coverage}, depth {depth} m\n"
            note += f"{counted(len(own), 'object')} with a depth"
            axes = axis_over("coverage lost", [1]), axis_over("depth L1 added (m)", depths_m)
            panels.append(Panel(results.title(cell), note, *axes, own))
    if not panels:
        return None
    header = [*CELL, "measure", "objects", "gap", *results.interval_names.values()]
    return Section(
        "coverage_depth",
        "Coverage against depth",
        "Each point is an object at anchor, and its scan is at zero. To the right, the mesh covers "
        "less of the object. Higher up, what it does cover is at the wrong depth.",
        Scatter(panels),
        [Table("coverage_depth", "Coverage and depth gaps at anchor", header, rows, 3)],
    )
