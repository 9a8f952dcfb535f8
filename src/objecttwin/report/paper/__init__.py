"""What a paper needs of a run: its main table, a qualitative figure and a methods paragraph."""

from pathlib import Path

_TITLES = {
    "main_table": "The main table",
    "qualitative": "A qualitative figure, and its caption",
    "methods": "A methods paragraph",
}


def paper_files(folder: Path) -> dict[str, list[str]]:
    """Names the files that were written in `report/paper/`, under each one's title."""
    found = {
        title: sorted(one.name for one in folder.glob(f"{stem}.*"))
        for stem, title in _TITLES.items()
    }
    return {title: names for title, names in found.items() if names}
