import contextlib
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from objecttwin import InputError
from objecttwin.base.names import file_name, from_wildcard, wildcard
from objecttwin.study.loading import load_study

STUDY = """\
domains:
  table:
    format: bop
    root: data/ycbv
    scenes: [000010, 000050]
    exclude: {000010: no}
    up: z
    tolerance_m: 1e-2
generators:
  mine:
    assets: meshes/{instance}.glb
"""


def load(folder, text, encoding="utf-8"):
    (folder / "study.yaml").write_bytes(text.encode(encoding))
    return load_study(folder / "study.yaml")


def test_ids_stay_as_typed_and_paths_start_at_the_file(tmp_path):
    table = load(tmp_path, STUDY).domains["table"]
    assert (table.scenes, table.exclude) == (["000010", "000050"], {"000010": "no"})
    assert (table.root, table.up, table.tolerance_m) == (tmp_path / "data/ycbv", (0, 0, 1), 0.01)


@pytest.mark.parametrize(
    ("old", "new", "encoding"),
    [
        ("\n", "\r\n", "utf-8-sig"),
        ("domains", "# été\ndomains", "cp1252"),
        ("domains", "---\nDomains", "utf-16"),
        ("format: bop", "Format: BOP", "utf-8"),
        ("up: z", "up: +Z", "utf-8"),
        ("up: z", "up: [0, 0, 2]", "utf-8"),
        ("tolerance_m: 1e-2", "tolerance-m: '0.01'\n    instances:", "utf-8"),
        ("data/ycbv", "data\\ycbv\\", "utf-8"),
        ("{instance}", "{ Instance }", "utf-8"),
        ("generators", "protocol:\ngenerators", "utf-8"),
    ],
)
def test_other_ways_to_type_it_mean_the_same(tmp_path, old, new, encoding):
    assert load(tmp_path, STUDY.replace(old, new), encoding) == load(tmp_path, STUDY)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("tolerance_m", "tolerence_m", "domains.table.tolerence_m: unknown key.*'tolerance_m'"),
        ("generators", "generator", "generator: unknown key.*'generators'"),
        ("assets:", "asset:", "generators.mine.asset: unknown key.*'assets'"),
        ("generators", "protocol: {view: 3}\ngenerators", "protocol.view: unknown key.*'views'"),
        ("generators", "report: {picture: 3}\ngenerators", "report.picture: unknown.*'pictures'"),
        ("generators", "sensitivity: {view: [3]}\ngenerators", "sensitivity.view: .*'views'"),
        ("up: z", "fusion: {voxel: 1}", "domains.table.fusion.voxel: unknown key.*'voxel_m'"),
        ("generators", "controls: {hybrid: {cell: a}}\ngenerators", "hybrid.cell: .*'cells'"),
        ("up: z", "views: 3", r"table.views: unknown key. It belongs under `protocol` or .*`\.$"),
        ("up: z", "voxel_m: 1", "It belongs under `domains.NAME.fusion`"),
        ("up: z", "renderer: cpu", "It belongs at the top level"),
        ("up: z", "frames_root: a", r"under `domains.NAME` with `format: scannet \| replica`"),
        ("up: z", "model: a", "It belongs .*under `generators.NAME`.*Did you mean 'models'"),
        ("generators", "protocol: {tolerance_m: 1}\ngenerators", r"under `domains.NAME`\."),
        ("up: z", "boxes: a\n    predictions: b", "table: instances come from .*; remove one"),
        ("format: bop", "format: bopp", "domains.table.format: must be one of .*bop"),
        ("    root: data/ycbv\n", "", "domains.table.root: missing"),
        ("1e-2", "0,01", "tolerance_m: .* not '0,01'"),
        ("1e-2", "nan", "tolerance_m: .*finite"),
        ("up: z", "up: [0, 0, 0]", "up: .* is no axis"),
        ("up: z", "up: z\n    up: y", "line 8: .*duplicate key"),
        ("up: z", "up: z\n    Up: y", "given twice"),
        ("    up: z", "\tup: z", "line 7: not valid YAML"),
        ("up: z", '"up":\xa0z', "no-break spaces"),
        ("meshes/{instance}", "{instance}", "line 11: .*single quotes"),
        ("{instance}", "{instances}", r"\{instances\} is no placeholder.*'instance'"),
        ("mine:", "scan:", "rename that generator"),
        ("mine:", "../mine:", "becomes a folder's"),
        ("mine:", "my <best>:", "would read <best> as a variable"),
        (".glb", ".glb\n    baseline: box", "either `assets` or `baseline`"),
        (STUDY, "", "not a study file"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_fix(tmp_path, old, new, message):
    with pytest.raises(InputError, match=f"study.yaml.*{message}"):
        load(tmp_path, STUDY.replace(old, new))


PIECES = ["", ":", "- ", "[", "{", "}", "&a ", "*a", "!!set ", "? ", "~", "<<: ", "\n", "\0", "'"]


@given(st.lists(st.tuples(st.integers(0, len(STUDY)), st.integers(0, 9), st.sampled_from(PIECES))))
def test_any_edit_ends_in_a_study_or_our_own_error(tmp_path_factory, edits):
    text = STUDY
    for at, length, piece in edits[:3]:
        text = text[:at] + piece + text[at + length :]
    with contextlib.suppress(InputError):
        assert load(tmp_path_factory.getbasetemp(), text).domains


@given(st.text(min_size=1))
def test_any_id_makes_a_safe_file_name_and_wildcard(name):
    assert "/" not in file_name(name)
    assert not file_name(name).startswith(".")
    assert from_wildcard(wildcard(name)) == name
    assert wildcard(name).replace("+", "").translate(str.maketrans("_.-", "aaa")).isalnum()


def test_reading_a_study_imports_nothing_heavy(tmp_path):
    services = "  a: {service: tripo}\n  b: {service: hunyuan_cloud}\nmax_requests: 0\n"
    (path := tmp_path / "study.yaml").write_text(f"{STUDY}{services}renderer: NVdiffrast\n")
    heavy = {"PIL", "httpx", "numba", "open3d", "scipy", "tencentcloud", "torch"}
    script = (
        "import pathlib, sys; from objecttwin.study.loading import load_study\n"
        f"print(load_study(pathlib.Path(sys.argv[1])).renderer, *{heavy} & sys.modules.keys())"
    )
    result = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert (result.stdout.strip(), result.stderr) == ("nvdiffrast", "")
