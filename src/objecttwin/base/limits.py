"""Sizes past which an input is refused, each above anything real."""

MAX_TRIANGLES = 50_000_000
MAX_VERTICES = 50_000_000
# A mesh file, or one of the files that it refers to.
MAX_MESH_BYTES = 4_000_000_000
# The primitives that a glTF scene's nodes place, not counting GPU instances.
MAX_PLACEMENTS = 200_000
# One answer of a web service, such as a generated mesh.
MAX_DOWNLOAD_BYTES = 500_000_000
MAX_PIXELS = 64_000_000
MAX_FRAMES = 1_000_000
# What one compressed file, or one compressed part of a file, may inflate to.
MAX_DECOMPRESSED_BYTES = 1_000_000_000
# A study file, a sheet, a trajectory or a data set's JSON.
MAX_TEXT_BYTES = 256_000_000
# The values that a study file's aliases and merges may add to those that it spells out.
MAX_ALIASED_VALUES = 200_000
# Rows of one Parquet table.
MAX_TABLE_ROWS = 50_000_000
# Labelled objects, or a front end's masks, in one scene.
MAX_INSTANCES = 20_000
MAX_FUSED_VOXELS = 80_000_000
# The nodes, files or pieces of one method's scene.
MAX_SCENE_PARTS = 5_000
# Objects in one scene of the scene benchmark, which compares every pair.
MAX_SCENE_OBJECTS = 1_000
