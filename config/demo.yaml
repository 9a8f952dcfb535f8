# The demo's study, and a template for your own: copy it and point it at your data.
# Relative paths start at this file.

# A domain is a set of captures that are read in one way and reported together.
domains:
  # Procedural rooms with exact depth and poses.
  clean:
    format: frames                    # any folder of posed RGB-D frames
    root: ../demo/captures/clean      # each folder in it is a scene
    # The globs and file names below start at a scene's folder.
    color: color/*.png
    depth: depth/*.png                # the last integer in a name is the frame's id
    depth_units_per_m: 1000           # millimetres; a stored 0 means not measured
    intrinsics: intrinsics.txt        # the depth camera's 3x3 matrix
    poses: poses/*.txt                # one 4x4 matrix a frame, in metres
    pose_direction: camera_from_world # also called world-to-camera, or extrinsics
    camera_axes: opencv               # x right, y down, z forward
    # One scan an instance, in the world frame. chair_1.ply has the id chair_1 and the label
    # chair. Floors, walls and ceilings are left out as structure.
    objects: objects/*.ply
    up: z                             # the world's up direction
    tolerance_m: 0.05                 # a surface this near the recorded depth agrees with it

  # Other rooms, with sensor noise, holes in the depth, pose jitter and rough scans.
  # They are stored another way, to show the format's other options.
  noisy:
    format: frames
    root: ../demo/captures/noisy
    color: rgb/*.jpg
    depth: depth/*.png
    depth_units_per_m: 5000
    intrinsics: intrinsics.txt
    poses: trajectory.txt             # one file, with a frame's 16 numbers on each line
    pose_direction: world_from_camera # also called camera-to-world
    camera_axes: opengl               # x right, y up, z backward
    objects: objects/*.ply
    up: z
    tolerance_m: 0.05
    # scenes: [room_1, room_2]        # only these; by default, all that root holds
    # exclude: {room_3: lost track}   # the reason is printed under the verdict

# A generator is a source of replacement meshes. None of the demo's is a real image-to-3D model.
# A pattern takes {domain}, {scene}, {instance}, {label} and globs. An instance with no file is
# recorded as missing.
generators:
  # Each object's true, complete mesh. A scan lacks backs and undersides, so even this is placed
  # a little off: its gap is the anchor's floor.
  true_mesh:
    assets: ../demo/assets/true_mesh/{domain}/{scene}/{instance}.glb
    up: y                             # the assets' up direction; y is glTF's, and the default

  # A mesh of the same kind with other proportions. About a fifth are missing.
  other_proportions:
    assets: ../demo/assets/other_proportions/{domain}/{scene}/{instance}.glb

  # The scan's smallest upright box: what a generator has to beat. Also: hull, extrusion.
  box: {baseline: box}

# Pose controls ask whether a mesh was only badly posed. Each adds an endpoint, and changes no other.
# A name alone runs in every cell; the demo keeps to a few, to be quick.
controls:
  # Registers each asset to its scan, and keeps the new pose only where a gate passes it.
  - hybrid: {cells: [clean/true_mesh, clean/other_proportions]}
  # With best_pose, which it implies, this splits a gap into placement, proportions and shape.
  - best_stretch: {cells: [clean/other_proportions]}

# How many meshes the report draws, worst first. The default is 100; this is all of the demo's.
report: {pictures: 200}
