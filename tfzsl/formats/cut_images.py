"""Tells a whole photo from a cut one, where its decoder would fill in what is missing."""

import io
import os
import re
from typing import IO

from PIL import ImageChops
from PIL.JpegImagePlugin import JpegImageFile

_END = b"\xff\xd9"
# Arbitrary image data, after each of the eight restart marks that the decoder may be waiting for.
_MORE_DATA = b"".join(b"\x6b\xa5" * 32 + bytes([0xFF, 0xD0 + mark]) for mark in range(8)) + b"\x6b\xa5" * 32
_MARK = re.compile(rb"\xff[^\0\xd0-\xd7\xff]")
_FRAMES, _SCAN = (0xC0, 0xC1, 0xC2, 0xC9, 0xCA), 0xDA
_CUT = "it is cut short"


def whole_jpeg(content: bytes) -> bytes:
    """Returns the JPEG with its end mark, or raises `ValueError` if it lacks image data too.

    Further data changes the pixels of a cut JPEG, and not those of a whole one.
    """
    content = _to_end_of_scans(content)
    ended, continued = (JpegImageFile(io.BytesIO(content + more + _END)) for more in (b"", _MORE_DATA))
    for image in (ended, continued):
        image.draft(None, (image.width // 4 + 1, image.height // 4 + 1))
    if ImageChops.difference(ended, continued).getbbox():
        raise ValueError(_CUT)
    return content + _END


def _to_end_of_scans(content: bytes) -> bytes:
    """Drops what follows the last scan. The scans must give the last bit of all 64 frequencies of each band."""
    place, lacking, is_progressive = 2, 1, False
    while lacking > 0:
        if not (mark := _MARK.search(content, place)) or mark[0] == _END:
            raise ValueError(_CUT)
        place = mark.end() + int.from_bytes(content[mark.end() : mark.end() + 2])
        kind, body = mark[0][1], content[mark.end() + 2 : place]
        if kind in _FRAMES and len(body) > 5:
            lacking, is_progressive = 64 * body[5], kind & 3 == 2
        elif kind == _SCAN and len(body) > 3:
            lacking -= body[0] * ((body[-2] - body[-3] + 1) * (not body[-1] & 15) if is_progressive else 64)
    if mark := _MARK.search(content, place):
        return content[: mark.start()]
    # Zeros are padding, but for the few that image data can end in.
    return content[: len(content.rstrip(b"\0")) + 2].removesuffix(_END[:1])


def require_whole_boxes(file: IO[bytes]) -> None:
    """HEIC and AVIF files are a row of boxes, each of which states its length. The image data is in `mdat`."""
    place, size = 0, file.seek(0, os.SEEK_END)
    while place + 8 <= size:
        file.seek(place)
        header = file.read(16)
        length = int.from_bytes(header[8:] if header[:4] == b"\0\0\0\1" else header[:4])
        if header[4:8] == b"mdat" and place + length > size:
            raise ValueError(_CUT)
        place = place + length if length >= 8 else size
