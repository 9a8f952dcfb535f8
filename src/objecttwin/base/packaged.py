"""The Snakefile, its rules and profiles: inside the package in a wheel, above it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
_IN_WHEEL = _PACKAGE / "workflow" / "files"
WORKFLOW_ROOT = _IN_WHEEL if _IN_WHEEL.is_dir() else _PACKAGE.parents[1]
DEMO_STUDY = WORKFLOW_ROOT / "config" / "demo.yaml"
