"""Readers of single kinds of file, whichever format they are part of."""
