"""From clicks and 2D masks to the surface of each object."""
