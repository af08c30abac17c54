"""Bytes to arrays: text, MATLAB files, images and word-vector files. Nothing here knows a dataset."""
