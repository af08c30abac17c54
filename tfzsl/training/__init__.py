"""Recipes, the fit driver, checkpoints, distribution and tuning."""
