"""The recipes of the trained methods that the two papers are compared with."""
