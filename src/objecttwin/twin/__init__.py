"""The twin: each scene with its assets in place."""
