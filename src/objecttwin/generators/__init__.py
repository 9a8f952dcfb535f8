"""From crop to asset: completion, web services and local programs."""
