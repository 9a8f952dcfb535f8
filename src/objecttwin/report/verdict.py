"""The verdict that the page opens with."""

from objecttwin.report.results import Results
from objecttwin.stats.verdict import Verdict, build_verdict


def verdict_of(results: Results) -> Verdict:
    return build_verdict(results.rows)
