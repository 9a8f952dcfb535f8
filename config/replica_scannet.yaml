# A study of the published shape: five Replica scenes and five ScanNet scenes, each replaced by
# Tripo's meshes and by Hunyuan's. Fill in the five paths; relative ones start at this file.
#
# The paper's own scenes and instances are not known. These scenes are our choice, and every
# labelled object that is not structure is kept, where the paper's authors adjudicated theirs.
# The results therefore do not reproduce its tables.
#
#   objecttwin check STUDY     tests the captures and their calibration
#   objecttwin freeze STUDY    writes inputs/DOMAIN/SCENE/INSTANCE.png, to give each generator
#   objecttwin run STUDY       scores the meshes that they made
domains:
  replica:
    format: replica
    root: /path/to/replica_v1           # the official release, with room_0/habitat/
    frames_root: /path/to/Replica       # NICE-SLAM's or vMAP's rendered frames
    scenes: [room_0, room_1, room_2, office_2, office_3]
    # instances: replica_instances.csv  # to keep fewer; freezing writes a sheet to edit
  scannet:
    format: scannet
    root: /path/to/scannet/scans        # each scene's .sens, _vh_clean_2.ply and two label files
    # The first scans of the first five rooms of ScanNet's validation split.
    scenes: [scene0011_00, scene0015_00, scene0019_00, scene0025_00, scene0030_00]
    # instances: scannet_instances.csv

generators:
  tripo:
    assets: /path/to/tripo/{domain}/{scene}/{instance}.glb
    up: y
  hunyuan:
    assets: /path/to/hunyuan/{domain}/{scene}/{instance}.glb
    up: y
