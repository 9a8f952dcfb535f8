from pathlib import Path

import pytest

from objecttwin.base.errors import InputError
from objecttwin.base.packaged import WORKFLOW_ROOT
from objecttwin.workflow.flags import snakemake_flags


@pytest.mark.parametrize("typed", [["--profile", "slurm"], ["--profile=slurm"]])
def test_the_packaged_profile_gives_way_to_the_users(tmp_path, monkeypatch, typed):
    pytest.importorskip("snakemake_executor_plugin_slurm", exc_type=ImportError)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (own := tmp_path / "slurm").mkdir()  # a folder of logs, say, is no profile
    assert f"--profile={WORKFLOW_ROOT / 'profiles' / 'slurm'}" in snakemake_flags(typed)
    (own / "config.yaml").write_text("jobs: 1")
    assert "--profile=slurm" in snakemake_flags(typed)


def test_a_report_goes_where_it_was_asked_for():
    assert f"--report={Path.cwd() / 'a b.html'}" in snakemake_flags(["--report", "a b.html"])


@pytest.mark.parametrize("typed", [["--configfile", "other.yaml"], ["--directory=elsewhere"]])
def test_a_flag_that_would_be_ignored_is_refused(typed):
    with pytest.raises(InputError, match=typed[0].partition("=")[0]):
        snakemake_flags(typed)


@pytest.mark.parametrize(
    ("typed", "named"),
    [("-d/x", "-d"), ("-sFILE", "-s"), ("-Cx=1", "-C"), ("-nd/x", "-d"), ("--dir=/x", "--dir")],
)
def test_it_is_refused_when_joined_to_its_value(typed, named):
    with pytest.raises(InputError, match=f"^{named} is not taken here"):
        snakemake_flags([typed])


@pytest.mark.parametrize("typed", ["-np", "-Rscore_scene", "-eslurm", "--dry-run", "--cores=2"])
def test_other_flags_are_handed_on(typed):
    assert typed in snakemake_flags([typed])
