"""Decodes images inside a graph, to the same pixels as `tfzsl.formats.images.read_image`."""

import tensorflow as tf

from tfzsl.pipelines.images import resize

_HEADER_BYTES = 2**17
_ORIENTATION_TAG = 0x0112
_MAX_TAGS = 256
_PNG_DEPTH_BYTE = 24


def decode_and_resize(encoded: tf.Tensor, size: int) -> tf.Tensor:
    """Maps `[batch]` encoded images to float32 `[batch, size, size, 3]`."""
    return tf.map_fn(lambda one: resize(decode(one), size), encoded, fn_output_signature=tf.TensorSpec((size, size, 3)))


def decode(encoded: tf.Tensor) -> tf.Tensor:
    is_jpeg = tf.equal(tf.strings.substr(encoded, 0, 2), b"\xff\xd8")
    pixels = tf.cond(is_jpeg, lambda: _decode_jpeg(encoded), lambda: _decode_other(encoded))
    return tf.ensure_shape(pixels, (None, None, 3))


def _decode_jpeg(encoded: tf.Tensor) -> tf.Tensor:
    # TensorFlow's default transform is a faster one whose pixels differ from Pillow's.
    pixels = tf.io.decode_jpeg(encoded, channels=3, dct_method="INTEGER_ACCURATE")
    orientation = _exif_orientation(encoded)

    def flipped(axis: int, orientations: list[int], image: tf.Tensor) -> tf.Tensor:
        return tf.cond(tf.reduce_any(orientation == orientations), lambda: tf.reverse(image, [axis]), lambda: image)

    swapped = tf.cond(orientation >= 5, lambda: tf.transpose(pixels, (1, 0, 2)), lambda: pixels)
    return flipped(0, [3, 4, 7, 8], flipped(1, [2, 3, 6, 7], swapped))


def _decode_other(encoded: tf.Tensor) -> tf.Tensor:
    # Only PNG can be asked for an alpha channel that it may not have, which also covers palette transparency.
    is_png = tf.equal(tf.strings.substr(encoded, 0, 4), b"\x89PNG")
    pixels = tf.cond(
        is_png,
        lambda: _decode_png(encoded),
        lambda: tf.io.decode_image(encoded, expand_animations=False),
    )
    pixels = tf.cast(pixels, tf.int32)
    channels = tf.shape(pixels)[2]
    colour = tf.gather(pixels, tf.minimum([0, 1, 2], channels - 1), axis=2)
    alpha = tf.where(channels == 4, pixels[:, :, -1:], 255)
    return tf.cast((colour * alpha + 255 * (255 - alpha) + 127) // 255, tf.uint8)


def _decode_png(encoded: tf.Tensor) -> tf.Tensor:
    pixels = tf.io.decode_png(encoded, channels=4)
    # The alpha that TensorFlow adds is the largest value of the file's bit depth, which under 8 bits is nearly clear.
    depth = tf.cast(tf.io.decode_raw(tf.strings.substr(encoded, _PNG_DEPTH_BYTE, 1), tf.uint8)[0], tf.int32)
    alpha = tf.cast(pixels[:, :, 3:], tf.int32)
    was_added = (depth < 8) & tf.reduce_all(alpha == 2**depth - 1)
    return tf.concat([pixels[:, :, :3], tf.cast(tf.where(was_added, 255, alpha), tf.uint8)], axis=2)


def _exif_orientation(jpeg: tf.Tensor) -> tf.Tensor:
    """Returns the orientation, 1 to 8, from the first EXIF segment, or 0 if there is none."""
    data = tf.cast(tf.io.decode_raw(tf.strings.substr(jpeg, 0, _HEADER_BYTES), tf.uint8), tf.int32)

    def byte(at: tf.Tensor) -> tf.Tensor:
        return tf.gather(data, tf.clip_by_value(at, 0, tf.size(data) - 1))

    def is_exif(at: tf.Tensor) -> tf.Tensor:
        return (byte(at + 1) == 0xE1) & tf.reduce_all(byte(at + 4 + tf.range(4)) == list(b"Exif"))

    def has_more_header(at: tf.Tensor) -> tf.Tensor:
        return (at < tf.size(data)) & (byte(at) == 0xFF) & (byte(at + 1) != 0xDA) & ~is_exif(at)

    (segment,) = tf.while_loop(has_more_header, lambda at: (at + 2 + byte(at + 2) * 256 + byte(at + 3),), (2,))
    tiff = segment + 10
    little_endian = byte(tiff) == ord("I")

    def short(at: tf.Tensor) -> tf.Tensor:
        return tf.where(little_endian, byte(at) + byte(at + 1) * 256, byte(at) * 256 + byte(at + 1))

    # A segment holds under 64 kB, so the low half of the directory's offset is all of it.
    directory = tiff + short(tiff + tf.where(little_endian, 4, 6))
    entries = directory + 2 + 12 * tf.range(tf.clip_by_value(short(directory), 1, _MAX_TAGS))
    orientation = tf.reduce_max(tf.where(short(entries) == _ORIENTATION_TAG, short(entries + 8), 0))
    return tf.where(is_exif(segment) & (orientation <= 8), orientation, 0)
