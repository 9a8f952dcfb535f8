"""The Python side of the Snakemake workflow."""
