"""Bytes to arrays: tables, MATLAB files, images and word-vector files. Nothing here knows a dataset."""
