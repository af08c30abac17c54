"""The classifier: a sum of named terms, with its ranking, its storage and the ways to change its classes."""
