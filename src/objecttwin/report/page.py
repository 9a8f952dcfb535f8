"""Writing the report's folder, bar the pictures."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from objecttwin.measures.table import HEADLINE, MEASURES
from objecttwin.report import (
    causes,
    colour_scores,
    colours,
    comparisons,
    contacts,
    gaps,
    matches,
    ranking,
    scales,
    sensitivity,
)
from objecttwin.report.blocks import Best, Section, Table
from objecttwin.report.catalogue import Catalogue
from objecttwin.report.cautions import cautions, study_size
from objecttwin.report.latex import latex
from objecttwin.report.markup import markdown
from objecttwin.report.object_data import object_scripts
from objecttwin.report.objects import Key
from objecttwin.report.paper import paper_files
from objecttwin.report.results import Results
from objecttwin.report.template_files import TEMPLATES
from objecttwin.report.verdict import verdict_of

_SHOWN_ELSEWHERE = HEADLINE, *comparisons.PLOTTED
_UNGROUPED = [one for one in MEASURES.values() if not one.group and one not in _SHOWN_ELSEWHERE]
# In the order of the page's Details. One that gives None is left out.
SECTIONS: Sequence[Callable[[Results], Section | None]] = (
    ranking.ranking,
    gaps.overview,
    gaps.of_surfaces,
    matches.section,
    causes.decomposition,
    gaps.by_scene,
    comparisons.paired,
    sensitivity.signs,
    sensitivity.rankings,
    comparisons.coverage_and_depth,
    *(partial(gaps.of_measure, one) for one in _UNGROUPED),
    colour_scores.section,
    causes.controls,
    contacts.section,
    gaps.by_view,
    gaps.by_label,
    causes.availability,
    scales.section,
)


def write_report(
    folder: Path,
    results: Results,
    pictures: Mapping[Key, str],
    models: Mapping[Key, str] | None = None,
    main_table: Table | None = None,
) -> None:
    """`pictures` and `models` have the stems of the files that the pictures step wrote."""
    from objecttwin.report.pdf import write_pdf

    for part in ("data", "figures", "tables"):
        (folder / part).mkdir(parents=True)
    sections = [section for build in SECTIONS if (section := build(results))]
    catalogue = Catalogue(results, pictures, models or {})
    texts = {f"data/{name}": text for name, text in object_scripts(catalogue)}
    for section in sections:
        if section.figure:
            write_pdf(
                section.figure, folder / "figures" / f"{section.name}.pdf", results.depth_notes
            )
        for table in section.tables:
            noted = replace(table, notes=[*table.notes, *results.depth_notes])
            texts[f"tables/{table.name}.tex"] = latex(noted)
            texts[f"tables/{table.name}.md"] = markdown(noted)
    texts["index.html"] = _page(catalogue, sections, folder / "paper", main_table)
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8", errors="replace")


def _page(
    catalogue: Catalogue, sections: Sequence[Section], paper: Path, main_table: Table | None
) -> str:
    results, page = catalogue.results, environment().get_template("page.html")
    return page.render(
        verdict=verdict_of(results),
        sections=sections,
        depth_notes=results.depth_notes,
        cautions=cautions(results),
        study_size=study_size(results),
        summary=results.summary,
        generators=catalogue.generators,
        cause_counts=catalogue.cause_counts(),
        examples=catalogue.examples(),
        n_objects=len(catalogue.objects),
        n_assets=len(results.anchored),
        n_pictured=catalogue.n_pictured,
        paper_files=paper_files(paper),
        paper_texts={one.name: one.read_text("utf-8") for one in paper.glob("*.txt")},
        main_table=main_table,
    )


@cache
def environment() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["percent"] = lambda share: f"{100 * share:.2f}%"
    templates.filters |= {"typed": _typed, "first_clause": _first_clause}
    templates.tests["best"] = lambda cell: isinstance(cell, Best)
    templates.globals["colours"] = colours
    return templates


def _typed(text: str) -> Markup:
    """Escapes the text, and sets what backticks enclose as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _first_clause(sentence: str) -> tuple[str, str]:
    """Splits the verdict's first sentence after its answer. A name may hold a colon too."""
    first, *rest = re.split(r"(?<=best:) ", sentence, maxsplit=1)
    return first, "".join(rest)
