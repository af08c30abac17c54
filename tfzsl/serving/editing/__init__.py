"""Changes a trained classifier's classes without training: by description, by examples, or by removal."""
