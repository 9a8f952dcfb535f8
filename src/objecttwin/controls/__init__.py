"""Pose controls: one module each, listed in `table.py`. `interface.py` says what one is."""
