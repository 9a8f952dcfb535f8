"""The points behind the surface measures, and their matching."""
