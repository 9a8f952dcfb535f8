"""Compiled loops. Numba compiles them again whenever a file in this folder changes."""
