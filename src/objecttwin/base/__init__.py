"""What every layer uses: errors, limits, names, text, sheets, files and digests."""
