"""Corrections that change what an earlier release froze. A scene lists those that touched it."""

HOLES = "holes_as_65535"
GRAVITY = "replica_gravity"
# What each did, and the part of a scene's lock that it changes.
CORRECTIONS = {
    HOLES: ("a depth of 65535 is now a hole, where it was taken as measured", "instances"),
    GRAVITY: ("a tilted Replica scene's up is now from its gravity_dir, where it was z", "up"),
}
