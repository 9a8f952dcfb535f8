"""The measurement: support, views, crops, anchor and measures."""
