"""Cameras, meshes and moments: pure array functions."""
