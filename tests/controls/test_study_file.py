import pytest

from objecttwin.base.errors import InputError
from objecttwin.study.controls import controls_by_cell
from objecttwin.study.loading import load_study

START = """
domains: {lab: {format: bop, root: .}, Küche: {format: bop, root: .}}
generators: {box: {baseline: box}, hull: {baseline: hull}}
controls: """


def load(folder, typed):
    (folder / "study.yaml").write_text(START + typed, encoding="utf-8")
    return load_study(folder / "study.yaml")


@pytest.mark.parametrize(
    "typed",
    [
        "[HYBRID, Best-Pose]",
        "hybrid, best_pose",
        "{hybrid: , best_pose: {}}",
        "\n- hybrid:\n- best pose: {effort: 1}",
    ],
)
def test_every_way_to_list_them_means_the_same(tmp_path, typed):
    controls = load(tmp_path, typed).controls
    assert controls.model_dump() == load(tmp_path, "[hybrid, best_pose]").controls.model_dump()
    assert {name for name, settings in controls if settings} == {"hybrid", "best_pose"}


def test_cells_limit_a_control_and_what_it_implies(tmp_path):
    study = load(tmp_path, "[{hybrid: {cells: küche/*}}, {best_stretch: {cells: ['*/hull']}}]")
    assert controls_by_cell(study.controls, study.domains, study.generators) == {
        ("lab", "box"): [],
        ("lab", "hull"): ["best_pose", "best_stretch"],
        ("Küche", "box"): ["hybrid"],
        ("Küche", "hull"): ["best_pose", "best_stretch", "hybrid"],
    }


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("[hybird]", "Did you mean 'hybrid'"),
        ("[hybrid, Hybrid]", "given twice"),
        ("[[hybrid]]", "list of names"),
        ("[{hybrid: {gate_iou: 1}}]", "controls.hybrid.gate_iou: unknown key.*gate_iou_rise"),
        ("[{hybrid: {gate_iou_rise: 2}}]", "controls.hybrid.gate_iou_rise"),
        ("{hybrid: 3}", "controls.hybrid"),
        ("[{hybrid: {cells: [lab]}}]", "DOMAIN/GENERATOR"),
        ("[{hybrid: {cells: [lab/hul]}}]", "no generator 'hul'. Did you mean 'hull'"),
        ("[{hybrid: {cells: []}}]", "name a cell"),
    ],
)
def test_a_mistake_is_named(tmp_path, typed, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, typed)
