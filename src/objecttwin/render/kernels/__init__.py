"""The CPU rasterizer's compiled loops."""
