"""The report among the other steps: caching, the audit, and Snakemake."""

import copy
import shutil
import zipfile

import pytest
from support.auditing import Audit, flipped
from support.commands import objecttwin
from support.tiny_study import chair, file_bytes, write_asset

from objecttwin.assets import scored as surfaces
from objecttwin.base.errors import InputError
from objecttwin.formats.job_names import REPORT
from objecttwin.formats.layout import Layout
from objecttwin.report import template_files
from objecttwin.steps.planner import Planner


@pytest.fixture
def moved(reported, tmp_path):
    study = copy.deepcopy(reported)
    study.folder = shutil.copytree(reported.folder, tmp_path / "moved")
    study.file, study.results = study.folder / "study.yaml", study.folder / "results"
    assert study.run("report").computed == set()
    return study


def test_only_what_changed_is_drawn_again(moved):
    layout = Layout(moved.results)
    assert moved.run("report").started == []
    before = file_bytes(layout.report)
    next(layout.report.glob("pictures/*.png")).unlink()
    (layout.report / "data" / "0.js").write_text("damaged")
    run = moved.run("report")
    assert (run.started, run.computed) == (["pictures", "report"], set())
    assert file_bytes(layout.report) == before

    write_asset(moved.asset("a", "chair_1"), chair(0.9))
    moved.run("cell", "room", "made")
    assert file_bytes(layout.outdated / "report") == before and not layout.report.exists()
    moved.run("tables")
    assert not Planner(moved.file, layout).is_done(REPORT)
    tables = file_bytes(layout.tables)
    computed = sorted(" ".join(what.split()[:2]) for what in moved.run("report").computed)
    assert computed == ["pictures models", "pictures pictures", "pictures tiles", "report"]
    assert Planner(moved.file, layout).is_done(REPORT)
    assert file_bytes(layout.tables) == tables


def test_an_asset_saved_while_it_is_drawn_leaves_no_picture_in_the_store(moved, monkeypatch):
    asset, read = moved.asset("a", "chair_1"), surfaces.scored_surface
    write_asset(asset, chair(0.9))
    moved.run("tables")
    scored = asset.read_bytes()

    def saved_first(*arguments, **options):
        write_asset(asset, chair(0.2))
        return read(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(surfaces, "scored_surface", saved_first)
        with pytest.raises(InputError, match="has changed since it was scored"):
            moved.run("report")
    asset.write_bytes(scored)
    assert "pictures" in {what.split()[0] for what in moved.run("pictures").computed}


def test_a_new_template_gives_the_same_figures_and_draws_no_picture(moved, monkeypatch, tmp_path):
    before = file_bytes(moved.results / "report")
    templates = shutil.copytree(template_files.TEMPLATES, tmp_path / "templates")
    (templates / "another.html").write_text("")
    monkeypatch.setattr(template_files, "TEMPLATES", templates)
    run = moved.run("report")
    assert (run.started, run.computed) == (["report"], {"report"})
    assert file_bytes(moved.results / "report") == before


def test_what_is_no_longer_shown_is_removed(moved):
    moved.content |= {"report": {"pictures": 3}, "controls": []}
    moved.run("report")
    report = moved.results / "report"
    # One object, of which `odd` has no asset: the scan's sheet, and two for each of the others.
    assert sorted(one.suffix for one in report.glob("pictures/*")) == 3 * [".jpg"] + 2 * [".png"]
    assert not [*report.glob("*/decomposition.*")]
    assert "1 of the 4 objects have pictures" in (report / "index.html").read_text("utf-8")


def test_the_audit_covers_it_and_an_altered_table_is_not_shown(moved):
    assert "report/" not in Audit(moved.results).passes().section("Not checked")
    for pattern in ("index.html", "pictures/*.jpg", "models/three.js", "figures/gaps.pdf"):
        with flipped(path := next(moved.results.glob(f"report/{pattern}")), 100):
            Audit(moved.results).names("altered", path)
    moved.content["report"] = {"pictures": 1}
    with (
        flipped(moved.results / "tables" / "gaps.parquet", 100),
        pytest.raises(InputError, match=r"gaps\.parquet: missing or altered"),
    ):
        moved.run("report")


def test_snakemakes_own_report_has_the_figures(moved):
    done = objecttwin("run", moved.file, "--report", "out.zip", cwd=moved.folder)
    assert done.returncode == 0, done.stderr
    with zipfile.ZipFile(moved.folder / "out.zip") as archive:
        names = archive.namelist()
        figures = {archive.read(name) for name in names if name.endswith(".pdf")}
        page = archive.read(next(name for name in names if name.endswith("report.html")))
    assert figures == set(file_bytes(moved.results / "report" / "figures").values())
    assert b"with each scene left out in turn" in page
