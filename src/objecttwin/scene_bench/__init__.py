"""The second track: whole reconstructed scenes against their ground truth."""
