"""Checking and explaining a results folder, from its provenance records. Nothing here alters it."""
