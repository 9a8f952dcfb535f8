"""How `reshaped` finds its deformation. Lengths are in scan extents, as in `protocol.fitting`."""
