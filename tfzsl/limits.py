"""The largest inputs accepted. docs/scaling.md gives the reasons."""

MAX_CLASSES = 100_000
MAX_SAMPLES = 10_000_000
MAX_LISTED_IMAGES = 5_000_000  # In a table, each of whose paths is held and looked up.
MAX_FEATURE_WIDTH = 8_192
MAX_VECTOR_WIDTH = 8_192
MAX_KERNEL_CLASSES = 2_048  # Not refused: the regression uses this many of the seen classes.
MAX_IMAGE_PIXELS = 80_000_000
MAX_JPEG_PIXELS = 256_000_000  # Above the limit of other images, a JPEG is decoded at a quarter of its width.
MAX_TABLE_BYTES = 1024**3
CACHE_GIGABYTES = 4  # Of the features of single images. TFZSL_CACHE_GB changes it.
KEPT_IMAGE_BYTES = 4 * 1024**3  # Of resized training images between epochs. Others are decoded again.

# Of one request to `tfzsl serve`.
MAX_REQUEST_BYTES = 32 * 1024**2
MAX_REQUEST_IMAGES = 64
MAX_REQUEST_PIXELS = 52_000_000
MAX_REQUEST_PAIRS = 1_000_000
MIN_ADDRESS_BYTES = 6 * 10**9
