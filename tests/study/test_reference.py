import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml
from study_reference import generated_files

from objecttwin.study.loading import load_study

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "config" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("name", generated_files())
def test_generated_files_are_current(name):
    assert (ROOT / name).read_text(encoding="utf-8") == generated_files()[name], "run `make docs`"


@pytest.mark.parametrize("study", sorted((ROOT / "config").glob("*.yaml")), ids=lambda p: p.name)
def test_shipped_studies_fit_the_model_and_the_schema(study):
    assert load_study(study).generators
    schema = json.loads((ROOT / "workflow/schemas/study.schema.json").read_text())
    jsonschema.validate(yaml.safe_load(study.read_text(encoding="utf-8")), schema)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings
            ]
