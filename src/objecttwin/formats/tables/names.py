"""The tables, by the step that writes them. No imports: the Snakefile reads this."""

FROZEN_TABLES = ("inventory", "frozen_views")
SCORE_TABLES = ("views", "instances")
# From one cell's rows and its domain's scan rows.
CELL_STATISTICS = ("gaps", "scenes", "loso", "availability", "view_roles", "decomposition")
# From every cell's rows together.
STUDY_STATISTICS = ("scores", "paired", "controls")
RANKING_TABLES = ("ranking", "leads", "label_ranking")
CONTROL_TABLES = ("control_evidence", "control_gates", "deformations")
MATCH_TABLES = ("matches", "whole_scenes")
# Those that a stored cell may be too old to have.
LATER_TABLES = (
    *MATCH_TABLES,
    "deformations",
    "contacts",
)
CELL_TABLES = (*SCORE_TABLES, *CONTROL_TABLES, *MATCH_TABLES, "contacts", *CELL_STATISTICS)
STUDY_TABLES = (*CELL_TABLES, *STUDY_STATISTICS, *RANKING_TABLES)
BENCH_TABLES = ("results_per_sample", "results_by_model", "results_paired")
# Outside tables/, and only on request.
SENSITIVITY_TABLES = ("variants", "variant_gaps", "variant_rankings")


def files_of(tables: tuple[str, ...]) -> list[str]:
    return [f"{table}.{suffix}" for table in tables for suffix in ("parquet", "csv")]
