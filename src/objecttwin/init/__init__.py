"""`objecttwin init`: a first study file for a capture."""
