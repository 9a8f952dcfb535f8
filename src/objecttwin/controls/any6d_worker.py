"""Runs under Any6D's own interpreter: Python 3.9, with nothing of ObjectTwin installed.

Its argument is the checkout. Each line of its input names a folder with a `QUESTION`; it replies
once on starting and once to each, on a line of its own among whatever Any6D prints.
"""

import json
import os
import queue
import sys
import threading
import traceback
from pathlib import Path
from typing import Any

MARK = "objecttwin-reply "
QUESTION, ANSWER = "question.npz", "answer.npz"
_OUT_OF_MEMORY = ("out of memory", "alloc_failed", "cudamalloc", "bad_alloc")


def _reply(**fields: Any) -> None:
    print(f"\n{MARK}{json.dumps(fields)}", flush=True)


def _report(error: Exception) -> None:
    traceback.print_exc()
    text = " ".join(f"{type(error).__name__}: {error}".split())[:500]
    of_machine = isinstance(error, (ImportError, MemoryError, OSError))
    _reply(error=text, of_machine=of_machine or any(s in text.lower() for s in _OUT_OF_MEMORY))


def _start(checkout: str) -> Any:
    sys.path[0] = checkout  # in place of this file's folder, whose modules could hide Any6D's
    import estimater  # loads both networks and opens the GPU
    import trimesh  # noqa: F401 (here, so that a broken one is no instance's fault)

    # It hides these two failures until the first pose is asked for.
    for attribute, name in (("mycpp", "its compiled extension mycpp"), ("wp", "warp")):
        if getattr(estimater, attribute, None) is None:
            raise ImportError(f"{name} does not load")
    return estimater


def _estimate(estimater: Any, folder: Path) -> dict[str, Any]:
    import numpy as np
    import trimesh

    given = dict(np.load(folder / QUESTION))
    kept_m = estimater.erode_depth(given["depth_m"], radius=2, device="cuda")
    kept_m = estimater.bilateral_filter_depth(kept_m, radius=2, device="cuda")
    valid_px = int((given["mask"] & (kept_m >= 0.001)).sum())
    if valid_px < 4:
        return {"valid_px": valid_px, "posed": False}
    # Processing would merge vertices, and a GLB's material lacks what Any6D asks of a texture.
    mesh = trimesh.Trimesh(
        given["vertices"], given["faces"], vertex_colors=given["colours"], process=False
    )
    # It writes two meshes there even with `debug` off, but does not then make the folder.
    estimator = estimater.Any6D(mesh=mesh, debug=0, debug_dir=str(folder))
    estimator.register_any6d(
        K=given["intrinsics"],
        rgb=given["rgb"],
        depth=given["depth_m"],
        ob_mask=given["mask"],
        iteration=int(given["iterations"]),
        name="asset",
    )
    # On giving up it returns an identity rotation like any other; only this tells them apart.
    if estimator.pose_last is None:
        return {"valid_px": valid_px, "posed": False}
    np.savez(
        folder / ANSWER,
        camera_from_returned=estimator.pose_last.detach().cpu().numpy().reshape(4, 4),
        vertices=np.asarray(estimator.mesh.vertices),
    )
    return {"valid_px": valid_px, "posed": True, "score": float(estimator.scores[0])}


def _listen(folders: "queue.Queue[str]") -> None:
    for line in sys.stdin:
        folders.put(json.loads(line))
    os._exit(0)  # the job has ended or been killed: free the GPU, even in mid-pose


def main() -> None:
    folders: queue.Queue[str] = queue.Queue()
    threading.Thread(target=_listen, args=(folders,), daemon=True).start()
    try:
        estimater = _start(sys.argv[1])
        _reply()
        while True:
            _reply(**_estimate(estimater, Path(folders.get())))
    except Exception as error:  # the GPU's state is now unknown, so a new process takes over
        _report(error)
        os._exit(1)


if __name__ == "__main__":
    main()
