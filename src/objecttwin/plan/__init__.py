"""The one pass over the inputs, which only lists and stats, and the plans that it writes."""
