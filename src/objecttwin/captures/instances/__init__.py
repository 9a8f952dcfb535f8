"""The sources of instances, which work with any format."""
