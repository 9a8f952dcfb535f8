"""A stand-in for Any6D's `estimater` module. It estimates nothing.

It keeps that module's calling conventions and awkward habits: it recentres and stretches a copy
of the mesh, writes to a folder that it does not make, and passes off an identity as a pose. Its
script, `stand_in.json`, says how to misbehave, and it notes what it saw in `calls/`.
"""

import json
import os
import signal
import time
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
SCRIPT = json.loads((HERE / "stand_in.json").read_text())
STRETCHES = (0.5, 0.5, 0.5), (1.8, 2.2, 2.6), (1.1, 0.7, 1.3)


def misbehave(how):
    if how == "raise":
        raise RuntimeError("the box of 3 points is flat")
    if how == "lack_module":
        import a_module_that_is_not_installed  # noqa: F401
    if how == "lack_gpu":
        raise RuntimeError("Found no NVIDIA driver on your system")
    if how == "lack_memory":
        raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
    if how in ("crash", "be_killed"):
        os.kill(os.getpid(), signal.SIGUSR1 if how == "crash" else signal.SIGKILL)
    if how == "interrupt":
        os.kill(os.getppid(), signal.SIGINT)
    if how in ("hang", "interrupt"):
        time.sleep(60)


with (HERE / "starts").open("a") as starts:
    print(os.getpid(), file=starts)
print("loading, with no end of line", end="")
misbehave(SCRIPT.get("import"))
mycpp = None if SCRIPT.get("import") == "lack_mycpp" else object()
wp = None if SCRIPT.get("import") == "lack_warp" else object()


def erode_depth(depth, radius, device):
    return depth * (SCRIPT.get("erode") != "everything")


def bilateral_filter_depth(depth, radius, device):
    return depth


class OnGpu:
    """Like a CUDA tensor, it is no array until it has been moved."""

    def __init__(self, values, moved=False):
        self._values, self._moved = values, moved

    def detach(self):
        return self

    def cpu(self):
        return OnGpu(self._values, True)

    def numpy(self):
        assert self._moved
        return self._values.astype(np.float32)


class StandIn:
    def __init__(self, symmetry_tfs=None, mesh=None, debug=0, debug_dir="./debug/"):
        self._given, self._folder, self.pose_last = mesh.copy(), Path(debug_dir), None
        self.mesh = mesh.copy()
        self._stretch(1)

    def _stretch(self, scales):
        vertices = np.asarray(self.mesh.vertices) * scales
        self.mesh.vertices = vertices - (vertices.min(axis=0) + vertices.max(axis=0)) / 2

    def register_any6d(self, K, rgb, depth, ob_mask, iteration=5, name=None):
        assert (rgb.dtype, depth.dtype, ob_mask.dtype) == (np.uint8, np.float32, bool)
        assert rgb.shape == (*depth.shape, 3) == (*ob_mask.shape, 3)
        how = SCRIPT.get(f"{len(self.mesh.faces)} faces") or SCRIPT.get("always")
        misbehave(how)
        self._stretch(STRETCHES[0])
        (self._folder / f"refine_init_mesh_{name}.obj").write_text("")
        pose = np.eye(4)
        rows, columns = np.nonzero(ob_mask)
        middle = (columns.min() + columns.max()) / 2, (rows.min() + rows.max()) / 2, 1
        pose[:3, 3] = np.linalg.solve(K, middle) * np.median(depth[ob_mask])
        if how == "give_up":
            return pose
        for scales in STRETCHES[1:]:
            self._stretch(scales)
        if how == "reorder":
            self.mesh.vertices = np.roll(self.mesh.vertices, 1, axis=0)
        pose[:3, :3] = [[0.6, 0, 0.8], [0.8, 0, -0.6], [0, 1, 0]]
        pose[0, 3] += np.nan if how == "diverge" else 0
        self.pose_last, self.scores = OnGpu(pose), np.array([71.5, 60.25])
        (HERE / "calls").mkdir(exist_ok=True)
        np.savez(
            HERE / "calls" / f"{len(self.mesh.faces)}.npz",
            **{"K": K, "rgb": rgb, "depth": depth, "mask": ob_mask, "iteration": iteration},
            vertices=self._given.vertices,
            colours=self._given.visual.vertex_colors,
            in_camera=self.mesh.vertices @ pose[:3, :3].T + pose[:3, 3],
        )
        return pose


Any6D = StandIn  # the name that the adapter must ask for
