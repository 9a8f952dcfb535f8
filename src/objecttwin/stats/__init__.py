"""Gaps, intervals and comparisons, all from the instances table."""
