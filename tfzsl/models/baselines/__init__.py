"""The trained methods that the two papers are compared with."""
