"""`service: command`, as a generator and as completion."""

import logging
import shutil
import sys

import pytest
from support.auditing import Audit
from support.loopback_server import MESH
from support.task_server import KEY

from objecttwin.base.errors import InputError

PROGRAM = """
import json, os, shutil, sys, time
mode, *arguments = sys.argv[1:]
items = [dict(zip(("image", "output", "label"), arguments))]
if len(arguments) == 1:
    items = json.load(open(arguments[0]))["items"]
print(*(item["label"] for item in items), file=open("calls.txt", "a"), flush=True)
print("my key is", os.environ["TRIPO_API_KEY"])
for item in items:
    if item["label"] == "crate" and os.path.exists("trouble.py"):
        exec(open("trouble.py").read())
    shutil.copy(item["image"] if mode == "image" else "weights.glb", item["output"])
"""
SINGLE, BATCH = ["{image}", "{output}", "{label}"], ["{manifest}"]


def program(study, arguments, mode="mesh", **more):
    (study.folder / "program.py").write_text(PROGRAM)
    (study.folder / "weights.glb").write_bytes(MESH)
    command = [sys.executable, "-I", "-S", "program.py", mode, *arguments]
    return {"service": "command", "command": command} | more


def calls(study):
    file = study.folder / "calls.txt"
    lines = file.read_text().splitlines() if file.exists() else []
    file.unlink(missing_ok=True)
    return lines


@pytest.mark.parametrize(
    ("arguments", "expected"), [(SINGLE, ["chair", "crate"]), (BATCH, ["chair crate"])]
)
def test_a_program_runs_again_only_for_a_reason(study, arguments, expected, monkeypatch, caplog):
    settings = program(study, arguments, depends_on="weights.glb")
    study.content["generators"]["made"] = settings
    with caplog.at_level(logging.INFO):
        study.run()
    assert (calls(study), study.statuses("made")) == (expected, ["visible"] * 2)
    assert "my key is [key]" in caplog.text
    assert KEY not in caplog.text
    (study.folder / "weights.glb").touch()
    settings["time_limit_s"] = 100
    study.run()
    assert calls(study) == []
    with monkeypatch.context() as patch:  # as after an upgrade
        patch.setattr("objecttwin.jobs.job.step_code", lambda *_: {"sha256": "", "libraries": {}})
        shutil.rmtree(study.results / "work")
        study.run()
    assert calls(study) == []
    (study.folder / "program.py").write_text(f"{PROGRAM}# edited")
    study.run()
    assert calls(study) == expected
    study.run(forced=["generate"])
    study.run()
    assert calls(study) == expected
    Audit(study.results).passes()
    (study.folder / "weights.glb").write_bytes(b"no mesh")
    Audit(study.results).names("altered", study.folder / "weights.glb")
    study.run()
    assert (calls(study), study.statuses("made")) == (expected, ["invalid"] * 2)


@pytest.mark.parametrize("arguments", [SINGLE, BATCH])
def test_a_crash_stops_the_job_and_keeps_what_is_finished(study, arguments):
    study.content["generators"]["made"] = program(study, arguments)
    (trouble := study.folder / "trouble.py").write_text("sys.exit(3)")
    with pytest.raises(InputError, match=r"crate_1: .* status 3"):
        study.run()
    calls(study)
    trouble.write_text("sys.exit(0)")
    study.run()
    assert calls(study) == ["crate"]
    assert study.anchored("made")["crate_1"]["note"] == "command: the program wrote no mesh.glb"


def test_an_error_may_be_declared_a_failure_but_a_time_limit_never(study):
    settings = program(study, SINGLE, missing_on_error=True, time_limit_s=0.3)
    study.content["generators"]["made"] = settings
    (trouble := study.folder / "trouble.py").write_text("time.sleep(60)")
    with pytest.raises(InputError, match="stopped after time_limit_s"):
        study.run()
    settings["time_limit_s"] = 60
    trouble.write_text("sys.exit(137)")  # a shell's word for a program killed for its memory
    with pytest.raises(InputError, match="status 137"):
        study.run()
    trouble.write_text("sys.exit(3)")
    study.run()
    assert "status 3" in study.anchored("made")["crate_1"]["note"]
    settings["command"][0] = "./absent"
    with pytest.raises(InputError, match=r"cannot start './absent'"):
        study.run()


def test_a_job_that_is_interrupted_keeps_what_is_finished(study):
    study.content["generators"]["made"] = program(study, BATCH)
    trouble = study.folder / "trouble.py"
    trouble.write_text("time.sleep(0.3); os.kill(os.getppid(), 2); time.sleep(60)")
    with pytest.raises(KeyboardInterrupt):
        study.run()
    calls(study)
    trouble.unlink()
    study.run()
    assert calls(study) == ["crate"]


def test_a_mesh_under_another_name_is_no_failure_of_the_model(study, monkeypatch):
    monkeypatch.setenv("HOME", str(study.folder))
    (study.folder / "mesh.glb").write_bytes(MESH)
    (study.folder / "make.sh").write_text('cp mesh.glb "$2/model.glb"')
    settings = {"service": "command", "command": ["sh", "~/make.sh", "{image}", "{output_dir}"]}
    study.content["generators"]["made"] = settings
    with pytest.raises(InputError, match=r"`output: model.glb`"):
        study.run()
    settings["output"] = "model.glb"
    study.run()
    assert study.statuses("made") == ["visible"] * 2


def test_completion_runs_once_for_all_generators(study, tasks, blocking):
    study.content["completion"] = program(study, SINGLE, "image", min_side_px=200)
    study.use("far", "tripo", tasks)
    study.use("near", "hunyuan", blocking)
    study.run()
    assert calls(study) == ["chair", "crate"]
    inputs = {row["input_sha256"]: 1 for row in study.anchored("far").values()}
    assert tasks.charged == blocking.charged == inputs


def test_a_mesh_keeps_the_files_that_it_refers_to(study):
    script = (
        "import sys; open(sys.argv[1] + '/0/m.mtl', 'w').write('newmtl a'); "
        "open(sys.argv[1] + '/0/m.obj', 'w').write("
        "'mtllib m.mtl\\nv 0 0 0\\nv 1 0 0\\nv 0 1 0\\nv 0 0 1\\nf 1 2 3\\nf 1 3 4\\nf 2 3 4\\n')"
    )
    command = [sys.executable, "-S", "-c", script, "{output_dir}", "{image}"]
    study.content["generators"]["g"] = {
        "service": "command",
        "command": command,
        "output": "0/m.obj",
    }
    study.run()
    assert (study.results / "assets/room/g/a/chair_1/0/m.mtl").is_file()
    assert study.statuses("g") == ["visible"] * 2
