"""What a capture lacks, worked out from what it has: its scan, depth, up and scale."""
