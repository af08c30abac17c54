"""The largest inputs accepted. docs/scaling.md gives the reasons."""

MAX_CLASSES = 100_000
MAX_SAMPLES = 10_000_000
MAX_LISTED_IMAGES = 5_000_000  # In a table, each of whose paths is held and looked up.
MAX_FEATURE_WIDTH = 8_192
MAX_VECTOR_WIDTH = 8_192
MAX_KERNEL_CLASSES = 2_048  # Not refused: the regression uses this many of the seen classes.
MAX_IMAGE_PIXELS = 80_000_000
MAX_TABLE_BYTES = 1024**3
