"""Metrics and calibration, in NumPy."""
