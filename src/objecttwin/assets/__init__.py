"""The meshes that stand in for scanned objects: files and baselines."""
