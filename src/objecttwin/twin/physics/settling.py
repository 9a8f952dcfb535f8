"""Letting go of a scene's free bodies in MuJoCo, to see which stay put."""

from typing import NamedTuple

import mujoco
import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.twin.physics.mjcf import scene_xml
from objecttwin.twin.physics.model import Scene

DURATION_S, STILL_M, STILL_DEG = 2.0, 0.02, 5.0


class Motion(NamedTuple):
    """The farthest that a body's centre of mass strayed, and the most that it turned."""

    moved_m: float
    turned_deg: float

    @property
    def stayed(self) -> bool:
        return self.moved_m < STILL_M and self.turned_deg < STILL_DEG


def settle(scene: Scene) -> dict[str, Motion]:
    """Gives each free body's motion, by instance."""
    model = mujoco.MjModel.from_xml_string(scene_xml(scene))
    data, own = mujoco.MjData(model), slice(1, 1 + len(scene.bodies))
    mujoco.mj_kinematics(model, data)
    start_m, moved_m, cosines = data.xipos[own].copy(), 0.0, 1.0
    # MuJoCo would log its troubles to a file here, and put a scene that diverged back at its start.
    troubles: list[str] = []
    handler = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(troubles.append)
    try:
        for _ in range(round(DURATION_S / model.opt.timestep)):
            mujoco.mj_step(model, data)
            if troubles:
                raise InputError(f"MuJoCo cannot settle {scene.name}: {troubles[0]}")
            moved_m = np.maximum(moved_m, np.linalg.norm(data.xipos[own] - start_m, axis=1))
            cosines = np.minimum(cosines, np.abs(data.xquat[own, 0]))
    finally:
        mujoco.set_mju_user_warning(handler)
    motions = np.column_stack([moved_m, np.degrees(2 * np.arccos(cosines))]).tolist()
    pairs = zip(scene.bodies, motions, strict=True)
    return {body.instance: Motion(*motion) for body, motion in pairs if not body.is_fixed}
