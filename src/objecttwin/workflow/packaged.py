"""The Snakefile, its rules and profiles: inside the package in a wheel, above it in a checkout."""

from pathlib import Path

_HERE = Path(__file__).resolve().parent
WORKFLOW_ROOT = _HERE / "files" if (_HERE / "files").is_dir() else _HERE.parents[2]
DEMO_STUDY = WORKFLOW_ROOT / "config" / "demo.yaml"
