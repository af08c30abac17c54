"""Reads tables: their cells, the role of each column, and tables of samples and of feature rows."""
