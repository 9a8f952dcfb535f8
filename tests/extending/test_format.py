"""A capture format takes one module and one line."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from support.extended import Extended
from support.tiny_study import INTRINSICS, TinyStudy, ring

# Each scene's cameras are in one array, whose file a key of the format's own names.
ALBUM = '''
    """`album`: numbered images, with all of their cameras in one array."""

    import numpy as np

    from objecttwin.captures.capture import Instance, Scan, whole_files
    from objecttwin.captures.domains import Domain
    from objecttwin.captures.folders import matches, subfolders
    from objecttwin.captures.pairing import file_frame
    from objecttwin.captures.reader import Deferred, Format, Reader, Stream
    from objecttwin.captures.labels import label_of
    from objecttwin.meshes import load_mesh


    class AlbumDomain(Domain):
        """Numbered images, with all of their cameras in one array."""

        cameras: str
        """The file of a scene's cameras."""


    class AlbumReader(Reader[AlbumDomain]):
        @staticmethod
        def list_scenes(domain):
            return subfolders(domain.root)

        @property
        def folder(self):
            return self.domain.root / self.scene

        def watched_paths(self):
            return [self.folder]

        def read_stream(self):
            cameras = np.load(path := self.folder / self.domain.cameras)
            frames = []
            for n, pose in enumerate(cameras["poses"]):
                depth, color = (self.folder / kind / f"{n}.png" for kind in ("depth", "color"))
                frames.append(file_frame(n, pose, depth, 1000, color, cameras["intrinsics"]))
            return Stream(frames, whole_files([path]))

        def labelled_scan(self):
            paths = matches(self.folder, "objects/*.obj")
            instances = (Instance(one.stem, label_of(one.stem), load_mesh(one)) for one in paths)
            return Deferred(whole_files(paths), lambda: Scan([*instances], self.up))


    FORMAT = Format(AlbumDomain, AlbumReader)
'''


def test_a_new_format_reaches_the_tables_and_the_report(tmp_path):
    extended = Extended(tmp_path / "copy")
    extended.add(
        "objecttwin.captures.formats.album", ALBUM, below="objecttwin.captures.formats.polycam"
    )
    study = TinyStudy(tmp_path, scenes=("a",))
    np.savez(tmp_path / "captures/a/rig.npz", poses=ring(), intrinsics=INTRINSICS)
    keys = {"format": "Album", "root": "captures", "cameras": "rig.npz", "up": "z"}
    study.content["domains"]["snapshots"] = keys

    extended.finish(study)

    rows = pq.read_table(study.results / "tables/gaps.parquet").to_pylist()
    gaps = {
        domain: [row["gap"] for row in rows if row["domain"] == domain]
        for domain in ("room", "snapshots")
    }
    assert any(gaps["room"])
    assert gaps["snapshots"] == pytest.approx(gaps["room"])  # the same scene, read as `frames`
    assert "snapshots" in (study.results / "report/index.html").read_text(encoding="utf-8")
    (record,) = (study.results / "provenance").glob("freeze/snapshots/*.json")
    capture = json.loads(record.read_bytes())["task"]["capture"]
    assert (capture["cameras"], capture["min_score"]) == ("rig.npz", 0.5)  # a source's key too
