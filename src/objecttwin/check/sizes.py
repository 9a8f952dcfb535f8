"""What a scale makes of a scene's objects, for the user to hold against the real ones."""

from objecttwin.captures.deriving.heights import standing_height_m
from objecttwin.check.scene import Scene

_MOST_OBJECTS = 10


def scale_lines(scene: Scene) -> list[str]:
    if not ((scale := scene.capture.scale) and scene.scan):
        return []
    source = f", by the height of {scale['instance']}" if "instance" in scale else ""
    lines = [f"Scale: one unit is {scale['m_per_unit']:g} m{source}."]
    heights = [
        f"{one.id} {height_m:.3f} m"
        for one in scene.instances[:_MOST_OBJECTS]
        if (height_m := standing_height_m(one, scene.scan, scene.domain.tolerance_m))
    ]
    return [*lines, f"Heights are then: {', '.join(heights)}."] if heights else lines
