"""The verdict that the page opens with."""

from objecttwin.report.results import Results
from objecttwin.stats.verdict import Circumstances, Verdict, build_verdict


def verdict_of(results: Results) -> Verdict:
    summary = results.summary
    facts = Circumstances(
        summary["statistics"]["confidence"],
        results.baselines,
        results.bounds,
        results.scenes,
        summary["excluded"],
        results.up_warnings,
    )
    return build_verdict(results.rows, facts)
