"""The types: dataset, class table, split, folds and names, with their checks."""
