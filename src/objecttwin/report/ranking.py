"""The first section: the generators in order, overall and by label."""

from itertools import zip_longest

from objecttwin.base.names import counted
from objecttwin.measures.table import MEASURES
from objecttwin.report.blocks import Forest, Group, Line, Section, Table, estimate_marks
from objecttwin.report.results import Results, Row
from objecttwin.stats.ranking_wording import basis, by_scope, explanation, lead_word, notes
from objecttwin.stats.terms import tolerance_text
from objecttwin.stats.wording import estimate, grouped, number

_MOST_LABELS = 40
_MOST_OPEN_ROWS = 12


def ranking(results: Results) -> Section:
    rankings = by_scope(results.rows("ranking"))
    first, intervals = rankings[0][1][0], results.interval_names
    digits, groups, table = MEASURES[first["measure"]].digits, [], []
    for title, rows in rankings:
        lines = []
        for row, following in zip_longest(rows, rows[1:]):
            name, rank = _named(results, row["generator"]), number(row["rank"], 0)
            score, bootstrap, jackknife = estimate(row, "score")
            rest = number(row["novel_score"], digits), str(row["n_missing"])
            rest_and_lead = *rest, lead_word(row, following)
            marks = estimate_marks(row, "score", row["novel_score"])
            label = f"{rank}. {name}" if row["rank"] else name
            lines.append(Line(label, marks, [score, *rest_and_lead], not row["rank"]))
            counts = str(row["n_instances"]), str(row["n_scenes"])
            table.append([title, name, rank, *counts, score, bootstrap, jackknife, *rest_and_lead])
        size = counted(rows[0]["n_instances"], "object"), counted(rows[0]["n_scenes"], "scene")
        groups.append(Group(title, lines, " in ".join(size)))
    columns = ["novel views", "left out", "lead over next"]
    legend = {"point": "on all its images", **intervals, "other": "on novel views alone"}
    header = ["domain", "generator", "rank", "objects", "scenes", "score", *intervals.values()]
    tables = Table("ranking", basis(first), [*header, *columns], table, 2), _leads(results)
    level = f"{100 * (1 - results.summary['statistics']['confidence']):g}%"
    test = f"A lead is shown, or real, if chance would give it in at most {level} of studies."
    return Section(
        "ranking",
        f"Ranking by {basis(first)}",
        " ".join(
            [*explanation(first), test, f"The tolerance is {tolerance_text(results.scenes)}."]
        ),
        Forest(basis(first), ["score", *columns], groups, legend),
        [one for one in (*tables, _labels(results, first)) if one.rows],
        notes(rankings),
    )


def _named(results: Results, generator: str) -> str:
    return generator + (" (baseline)" if generator in results.baselines else "")


def _leads(results: Results) -> Table:
    places = {
        (row["scope"], row["domain"], row["generator"]): row["position"]
        for row in results.rows("ranking")
    }

    def place(row: Row) -> list[int]:
        return [places[row["scope"], row["domain"], row[one]] for one in ("leader", "follower")]

    rows = [
        [title, row["leader"], row["follower"], *estimate(row, "lead"), *tests, shown]
        for title, own in by_scope(results.rows("leads"), results.rows("ranking"))
        for row in sorted(own, key=place)
        for tests in [[f"{row[one]:.2g}" for one in ("p_value", "p_holm")]]
        for shown in ["yes" if row["is_shown"] else "no"]
    ]
    header = ["domain", "leader", "follower", "lead", *results.interval_names.values()]
    return Table("leads", "Each pair's lead", [*header, "p-value", "after Holm", "shown"], rows, 3)


def _labels(results: Results, first: Row) -> Table:
    """Gives each label a row, the commonest first, and each generator a column."""
    rankings = by_scope(results.rows("ranking"))
    generators = list(dict.fromkeys(row["generator"] for _, own in rankings for row in own))
    digits, rows, is_cut = MEASURES[first["measure"]].digits, [], False
    for title, own in by_scope(results.rows("label_ranking"), results.rows("ranking")):
        labels = sorted(grouped(own, "label").items(), key=lambda one: -one[1][0]["n_instances"])
        is_cut |= len(labels) > _MOST_LABELS
        for label, some in labels[:_MOST_LABELS]:
            scores = {row["generator"]: row["score"] for row in some}
            figures = (number(scores.get(name), digits) for name in generators)
            rows.append([title, label or "(no label)", str(some[0]["n_instances"]), *figures])
    caption = f"{basis(first)} by kind of object, with no test: mind the counts"
    caption += f" (the {_MOST_LABELS} commonest)" if is_cut else ""
    header = ["domain", "label", "objects", *generators]
    return Table("label_ranking", caption, header, rows, 2, is_open=len(rows) <= _MOST_OPEN_ROWS)
