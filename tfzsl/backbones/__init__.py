"""Image networks, one adapter for each family, and the extraction of their features."""
