"""Reads image files' headers inside a graph. What lies past a file's end reads as zeros."""

from collections.abc import Callable
from typing import TypeAlias

import tensorflow as tf

_ORIENTATION_TAG = 0x0112
_MAX_TAGS = 256
EXIF, XMP = b"Exif\0\0", b"http://ns.adobe.com/xap/1.0/\0"
Position: TypeAlias = int | tf.Tensor


def starts_with(encoded: tf.Tensor, start: bytes, at: Position = 0) -> tf.Tensor:
    return tf.equal(_part(encoded, at, len(start)), start)


def number(encoded: tf.Tensor, at: Position, size: int, little_endian: bool | tf.Tensor = False) -> tf.Tensor:
    """Returns the unsigned integer at each position, as int64."""
    digits = tf.cast(tf.io.decode_raw(_part(encoded, at, size), tf.uint8, fixed_length=size), tf.int64)
    places = tf.constant([256**place for place in range(size)], tf.int64)
    return tf.reduce_sum(digits * tf.where(little_endian, places, tf.reverse(places, [0])), axis=-1)


def jpeg_segment(encoded: tf.Tensor, opening: bytes) -> tf.Tensor:
    """Returns the first APP1 segment that opens so, which is empty if there is none."""

    def is_wanted(at: tf.Tensor) -> tf.Tensor:
        return starts_with(encoded, b"\xff\xe1", at) & starts_with(encoded, opening, at + 4)

    def is_other_header(at: tf.Tensor) -> tf.Tensor:
        return starts_with(encoded, b"\xff", at) & ~starts_with(encoded, b"\xff\xda", at) & ~is_wanted(at)

    at = _walk(2, is_other_header, lambda at: 2 + number(encoded, at + 2, 2))
    return tf.where(is_wanted(at), _part(encoded, at + 4, number(encoded, at + 2, 2)), b"")


def png_chunk(encoded: tf.Tensor, name: bytes) -> tf.Tensor:
    """Returns the content of the first chunk of that name, which is empty if there is none."""
    end = _length(encoded)
    at = _walk(8, lambda at: (at < end) & ~starts_with(encoded, name, at + 4), lambda at: 12 + number(encoded, at, 4))
    return _part(encoded, at + 8, number(encoded, at, 4))


def webp_chunk(encoded: tf.Tensor, name: bytes) -> tf.Tensor:
    def size(at: tf.Tensor) -> tf.Tensor:
        return number(encoded, at + 4, 4, True)

    end = _length(encoded)
    at = _walk(12, lambda at: (at < end) & ~starts_with(encoded, name, at), lambda at: 8 + (size(at) + 1) // 2 * 2)
    return _part(encoded, at + 8, size(at))


def is_plain_gif(encoded: tf.Tensor) -> tf.Tensor:
    """Whether the first frame fills the picture and has no transparent colour."""

    def byte(at: Position) -> tf.Tensor:
        return number(encoded, at, 1)

    def is_harmless_extension(at: tf.Tensor) -> tf.Tensor:
        return starts_with(encoded, b"!", at) & ~(starts_with(encoded, b"!\xf9", at) & (byte(at + 3) % 2 > 0))

    def extension_size(start: tf.Tensor) -> tf.Tensor:
        return _walk(start + 2, lambda at: byte(at) > 0, lambda at: 1 + byte(at)) + 1 - start

    palette_size = byte(10) // 128 * 3 * 2 ** (byte(10) % 8 + 1)
    frame = _walk(13 + palette_size, is_harmless_extension, extension_size)
    return starts_with(encoded, b",\0\0\0\0", frame) & tf.equal(_part(encoded, frame + 5, 4), _part(encoded, 6, 4))


def orientation(exif: tf.Tensor, xmp: tf.Tensor | bytes) -> tf.Tensor:
    """Returns the orientation in the EXIF, or else in the XMP: 1 to 8, or 0 if there is none."""
    tiff = tf.where(starts_with(exif, EXIF), _part(exif, len(EXIF), _length(exif)), exif)
    little_endian = starts_with(tiff, b"II")
    directory = number(tiff, 4, 4, little_endian)
    entries = directory + 2 + 12 * tf.range(tf.clip_by_value(number(tiff, directory, 2, little_endian), 1, _MAX_TAGS))
    tags, values = (number(tiff, entries + offset, 2, little_endian) for offset in (0, 8))
    found = tf.reduce_max(tf.where(tf.equal(tags, _ORIENTATION_TAG), values, 0))
    digit = tf.strings.regex_replace(xmp, r'^\C*?tiff:Orientation(?:="|>)([0-9])\C*|\C+', r"\1")
    found = tf.where(found > 0, found, tf.maximum(number(digit, 0, 1) - ord("0"), 0))
    return tf.where(found <= 8, found, 0)


def _walk(start: Position, goes_on: Callable[..., tf.Tensor], step: Callable[..., tf.Tensor]) -> tf.Tensor:
    return tf.while_loop(goes_on, lambda at: (tf.reshape(at + step(at), ()),), (tf.cast(start, tf.int64),))[0]


def _length(encoded: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.strings.length(encoded), tf.int64)


def _part(encoded: tf.Tensor, at: Position, size: Position) -> tf.Tensor:
    start = tf.minimum(tf.cast(at, tf.int64), _length(encoded))
    sizes = tf.broadcast_to(tf.cast(size, tf.int64), tf.shape(start))
    return tf.ensure_shape(tf.strings.substr(encoded, start, sizes), start.shape)
