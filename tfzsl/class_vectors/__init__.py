"""Class vectors from attributes, words and sentences."""
