"""Exports, and the local server."""
