"""The verdict: what a study found, in a few plain sentences and one small table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from objecttwin.formats.tables.terms import ANCHOR
from objecttwin.measures.table import HEADLINE
from objecttwin.stats.terms import TERMS, terms_in, tolerance_text
from objecttwin.stats.verdict.doubts import doubts
from objecttwin.stats.verdict.evidence import Circumstances, Evidence, Row
from objecttwin.stats.verdict.sentences import sentences
from objecttwin.stats.verdict.table import ANCHOR_GAP, GAP_ON_ALL, SPLIT, range_name, table

__all__ = ["Circumstances", "Verdict", "build_verdict"]

_FEW_SCENES = 10


@dataclass(frozen=True)
class Verdict:
    """Every string is plain text, in which backticks enclose what a user would type."""

    sentences: list[str]  # the first says which generator scores best
    doubts: list[str]  # what could overturn them, the gravest first
    header: list[str]  # of the table, whose first column holds names and the rest figures
    rows: list[list[str]]  # none, and no header, where nothing could be ranked
    terms: dict[str, str]  # what each term above means


def build_verdict(rows_of: Callable[[str], Sequence[Row]], facts: Circumstances) -> Verdict:
    """Draws it from `ranking`, `leads`, `gaps`, `scores`, `controls` and `whole_scenes`."""
    evidence = Evidence(rows_of, facts)
    said, doubted, (header, rows) = sentences(evidence), doubts(evidence), table(evidence)
    terms = terms_in([*said, *doubted, *header])
    return Verdict(said, doubted, header, rows, _as_used(evidence, terms, header))


def _as_used(evidence: Evidence, terms: dict[str, str], header: list[str]) -> dict[str, str]:
    """Explains the table's columns too, and puts in this study's own tolerance."""
    if not header:
        return terms
    for explained_in_place in ("gap", "delivered", "baseline"):
        terms.pop(explained_in_place, None)
    if range_name(evidence) in header:
        is_narrow = evidence.ranked[0]["n_scenes"] < _FEW_SCENES
        where = "; too narrow with so few scenes" if is_narrow else " with other such scenes"
        terms[range_name(evidence)] = f"where the score would likely fall{where}"
    if SPLIT in header:
        terms["placement"] = "the share of the loss that fitting wins back; the rest is shape"
    if ANCHOR_GAP in header:
        on_all = '; "on all" counts objects left out too' * (GAP_ON_ALL in header)
        terms[ANCHOR] = TERMS[ANCHOR]
        terms[ANCHOR_GAP] = (
            f"the paper's figure: the overlap of outlines ({HEADLINE.title}) lost against the "
            f"scan. 0 is best{on_all}"
        )
    tolerance = tolerance_text(evidence.facts.scenes)
    return {term: text.replace("the tolerance", tolerance) for term, text in terms.items()}
