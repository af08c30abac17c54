"""What the validation folds decide besides a model's own settings, in the same way for every model."""
