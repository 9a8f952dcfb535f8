"""The measures: one module each, listed in `table`."""
