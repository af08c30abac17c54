"""Zero-shot recognition in Keras."""

__version__ = "0.1.0"
