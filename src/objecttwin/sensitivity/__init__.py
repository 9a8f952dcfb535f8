"""Whether the conclusions survive other choices of the protocol."""
