"""What every compiled loop shares: short vectors, and how it is compiled and cached."""
