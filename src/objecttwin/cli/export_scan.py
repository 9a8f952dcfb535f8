"""`export-scan`: an unlabelled scan, to draw boxes on."""

from pathlib import Path

import click

from objecttwin.base.errors import InputError
from objecttwin.cli import options
from objecttwin.formats.layout import Layout

_NEXT = """
Next, for each scene:
  1. Import its GLB into Blender or another editor, and leave the scan where it is.
  2. Add a cube round each object, and name it: chair_1, chair_2, mug. It may be turned, and may
     reach into the floor or bench, which is cut away.
  3. Export as glTF Binary with +Y up, under the same file name, into a folder of your own.
Then add `boxes: THAT_FOLDER` to the domain, and run `objecttwin check`."""
_OWN_UNIT = ", in the capture's own unit. Boxes drawn on it hold under any `scale`."


@click.command("export-scan")
@options.study
@options.results
def export_scan(study: Path, results: Path) -> None:
    """Write each scene's scan as a GLB, to draw boxes round its objects."""
    from objecttwin.base.progress import progress_bar
    from objecttwin.captures.scan_export import write_scan_glb
    from objecttwin.captures.scenes import Scenes
    from objecttwin.study.loading import load_study

    domains, layout = load_study(study).domains, Layout(results)
    places = [
        (name, scene) for name in domains for scene in Scenes(name, domains[name], results).used
    ]
    written, failures = [], []
    with progress_bar("Exporting scans") as show:
        for done, (name, scene) in enumerate(places):
            show(done, len(places))
            path = layout.exported_scan(name, scene)
            try:
                is_metric = write_scan_glb(domains[name], scene, path)
            except InputError as error:
                failures.append(f"{name}/{scene}: {error}")
            else:
                written.append(f"Wrote {path}" + _OWN_UNIT * (not is_metric))
    if written:
        click.echo("\n".join([*written, _NEXT]))
    if failures:
        raise InputError("\n".join(failures))
