"""A method's whole scene: its parts, its place in the capture, and their instances."""
