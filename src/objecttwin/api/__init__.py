"""What stands behind the public names of docs/python.md. Nothing else in the package imports it."""
