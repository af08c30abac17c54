"""The one learner of how labelled photos and a heap count beside the classes' descriptions, in NumPy."""
