"""How often `cast_orient` finds a planted orientation.

python benchmarks/cast_orient.py [--encoder NAME]
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

from objecttwin.controls.cast_orient import CONTROL, CastOrientSettings
from objecttwin.controls.interface import Context

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support.planted_orientations import angle_deg, plant, textured_chair

INSTANCES, TARGET = 50, 0.8
# A step of the grid is at most 45 degrees, and the crop's ray is a few from the centroid's.
SAME_DEG, NEIGHBOUR_DEG = 15, 50


def planted(settings):
    surface = textured_chair()
    plants = [plant(surface, seed) for seed in range(INSTANCES)]
    context = Context(fetched=CONTROL.fetch(settings))
    poses = CONTROL.run([one.case for one in plants], settings, context)
    start = time.process_time()
    found = [pose.world_from_asset for pose in poses]
    seconds = time.process_time() - start
    pairs = list(zip(plants, found, strict=True))
    from_grid = np.array([angle_deg(one.on_grid, pose) for one, pose in pairs])
    from_truth = [angle_deg(one.world_from_asset, pose) for one, pose in pairs]
    share = (from_grid < NEIGHBOUR_DEG).mean()
    print(f"{settings.encoder} at {context.fetched['revision']}, {INSTANCES} instances")
    print(f"the planted orientation: {(from_grid < SAME_DEG).mean():.0%}")
    print(f"that or a neighbour:     {share:.0%} (target {TARGET:.0%})")
    print(f"median error:            {np.median(from_truth):.0f} degrees")
    print(f"CPU time:                {seconds:.0f} s for one asset and all its instances")
    return share >= TARGET


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", default=CastOrientSettings().encoder)
    settings = CastOrientSettings(encoder=parser.parse_args().encoder)
    sys.exit(0 if planted(settings) else 1)


if __name__ == "__main__":
    main()
