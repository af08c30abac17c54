"""Decodes images inside a graph, to the same pixels as `tfzsl.formats.images.read_image`."""

import tensorflow as tf

from tfzsl.formats.pixels import DIM_HIGH_BYTE
from tfzsl.pipelines.images import Resize
from tfzsl.serving.export import graph_headers as headers
from tfzsl.serving.export.graph_headers import number, starts_with

_FORMATS = "Send a JPEG, PNG, WebP, GIF, or an uncompressed BMP of 8, 24 or 32 bits."


def decode_and_resize(encoded: tf.Tensor, resize: Resize) -> tf.Tensor:
    """Maps `[batch]` encoded images to float32 `[batch, size, size, 3]`."""
    pixels = tf.TensorSpec((resize.size, resize.size, 3))
    return tf.map_fn(lambda one: resize(decode(one)), encoded, fn_output_signature=pixels)


@tf.function(input_signature=[tf.TensorSpec((), tf.string)], autograph=False)
def decode(encoded: tf.Tensor) -> tf.Tensor:
    decoders = {b"\xff\xd8": _jpeg, b"\x89PNG": _png, b"RIFF": _webp, b"BM": _bmp, b"GIF8": _gif}
    matches = tf.stack([starts_with(encoded, magic) for magic in decoders])
    encoded = required(encoded, tf.reduce_any(matches), f"An image is in no format that the model reads. {_FORMATS}")
    branches = [
        lambda decoder=decoder: tf.ensure_shape(decoder(encoded), (None, None, 3)) for decoder in decoders.values()
    ]
    return tf.switch_case(tf.argmax(tf.cast(matches, tf.int32), output_type=tf.int32), branches)


def required(value: tf.Tensor, condition: tf.Tensor, message: str) -> tf.Tensor:
    """Returns `value`, or fails the request."""
    with tf.control_dependencies([tf.Assert(condition, [message])]):
        return tf.identity(value)


def _jpeg(encoded: tf.Tensor) -> tf.Tensor:
    # TensorFlow's default transform is a faster one whose pixels differ from Pillow's.
    pixels = tf.io.decode_jpeg(encoded, channels=3, dct_method="INTEGER_ACCURATE")
    return _upright(pixels, headers.jpeg_segment(encoded, headers.EXIF), headers.jpeg_segment(encoded, headers.XMP))


def _png(encoded: tf.Tensor) -> tf.Tensor:
    # Asking for an alpha channel covers transparent palette entries and colours too.
    pixels, depth = tf.io.decode_png(encoded, channels=4), number(encoded, 24, 1)
    colour, key = pixels[:, :, :3], headers.png_chunk(encoded, b"tRNS")

    def keyed_by_high_bytes() -> tf.Tensor:
        """Pillow keeps only these of a 16-bit colour."""
        is_clear = tf.equal(colour, tf.io.decode_raw(key, tf.uint8, fixed_length=6)[::2])
        return tf.where(tf.reduce_all(is_clear, axis=2, keepdims=True), tf.constant(255, tf.uint8), colour)

    # Without a key, the alpha that TensorFlow adds is the largest value of the file's depth: nearly clear under 8 bits.
    has_key, kind = tf.not_equal(key, b""), number(encoded, 25, 1)
    special = [
        (~has_key & (depth < 8), lambda: colour),
        (has_key & (depth > 8) & tf.equal(kind, 2), keyed_by_high_bytes),
    ]
    opaque = tf.case(special, lambda: _on_white(pixels))
    is_bright = tf.cond(depth > 8, lambda: tf.reduce_max(colour) >= DIM_HIGH_BYTE, lambda: tf.constant(True))
    opaque = required(opaque, is_bright, "The model cannot read a 16-bit PNG that uses 14 bits at most. Send 8 bits.")
    return _upright(opaque, headers.png_chunk(encoded, b"eXIf"))


def _webp(encoded: tf.Tensor) -> tf.Tensor:
    pixels = tf.io.decode_image(encoded, expand_animations=False)
    opaque = tf.cond(tf.equal(tf.shape(pixels)[2], 4), lambda: _on_white(pixels), lambda: pixels)
    return _upright(opaque, headers.webp_chunk(encoded, b"EXIF"), headers.webp_chunk(encoded, b"XMP "))


def _gif(encoded: tf.Tensor) -> tf.Tensor:
    """TensorFlow paints black whatever the first frame leaves clear."""
    encoded = required(encoded, headers.is_plain_gif(encoded), "The model cannot read a transparent GIF. Send a PNG.")
    return tf.io.decode_image(encoded, channels=3, expand_animations=False)


def _bmp(encoded: tf.Tensor) -> tf.Tensor:
    """TensorFlow takes a palette's indices for grey, and an unused fourth byte for alpha."""
    header, bits, compression = (number(encoded, at, size, True) for at, size in ((14, 4), (28, 2), (30, 4)))
    is_readable = (header >= 40) & tf.equal(compression, 0) & tf.reduce_any(tf.equal(bits, [8, 24, 32]))
    encoded = required(encoded, is_readable, f"The model cannot read this kind of BMP. {_FORMATS}")
    pixels = tf.io.decode_image(encoded, expand_animations=False)

    def through_palette() -> tf.Tensor:
        palette = tf.io.decode_raw(
            tf.strings.substr(encoded, 14 + header, tf.constant(1024, tf.int64)), tf.uint8, fixed_length=1024
        )
        # TensorFlow's layout optimiser gives up on a slice that runs backwards.
        colours = tf.reverse(tf.reshape(palette, (256, 4))[:, :3], [1])
        return tf.gather(colours, tf.cast(pixels[:, :, 0], tf.int32))

    return tf.cond(tf.equal(bits, 8), through_palette, lambda: pixels[:, :, :3])


def _on_white(pixels: tf.Tensor) -> tf.Tensor:
    def blended() -> tf.Tensor:
        colour, alpha = tf.cast(pixels[:, :, :3], tf.int32), tf.cast(pixels[:, :, 3:], tf.int32)
        return tf.cast((colour * alpha + (255 * (255 - alpha) + 127)) // 255, tf.uint8)

    return tf.cond(tf.equal(tf.reduce_min(pixels[:, :, 3]), 255), lambda: pixels[:, :, :3], blended)


def _upright(pixels: tf.Tensor, exif: tf.Tensor, xmp: tf.Tensor | bytes = b"") -> tf.Tensor:
    def turned() -> tf.Tensor:
        orientation = headers.orientation(exif, xmp)
        swapped = tf.cond(orientation >= 5, lambda: tf.transpose(pixels, (1, 0, 2)), lambda: pixels)
        is_flipped = tf.reduce_any(tf.equal(orientation, [[3, 4, 7, 8], [2, 3, 6, 7]]), axis=1)
        return tf.reverse(swapped, tf.where(is_flipped)[:, 0])

    return tf.cond(tf.equal(exif, b"") & tf.equal(xmp, b""), lambda: pixels, turned)
