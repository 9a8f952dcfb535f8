"""The frozen scene: all that scoring needs of a capture, fixed before any asset is read."""
