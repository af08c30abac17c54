"""Image networks, one adapter for each family, and the extraction of their features."""

DEFAULT_BACKBONE, DEFAULT_IMAGE_SIZE = "ResNet101", 224
OWN_BACKBONE = "your own"  # The name in records of a Keras model given as `backbone=`.
