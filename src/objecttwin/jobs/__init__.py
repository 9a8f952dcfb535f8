"""Jobs: their plans, what they ask of a machine, the store, and their provenance records."""
