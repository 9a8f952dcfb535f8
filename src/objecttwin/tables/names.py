"""The tables, by the step that writes them. No imports: the Snakefile reads this."""

FROZEN_TABLES = ("inventory", "frozen_views")
SCORE_TABLES = ("views", "instances")
# From one cell's rows and its domain's scan rows.
CELL_STATISTICS = ("gaps", "scenes", "loso", "availability", "view_roles")
# From every cell's rows together.
STUDY_STATISTICS = ("scores", "paired", "controls")
