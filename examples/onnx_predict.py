"""Classifies photos with an ONNX export, and prints the table of `tfzsl predict --csv`.

    pip install onnxruntime pillow pillow-heif
    python onnx_predict.py exports/zoo photo.jpg more-photos

It needs neither tfzsl nor TensorFlow: copy it into your own program. Without pillow-heif it reads no HEIC.
"""

import argparse
import csv
import io
import json
import re
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

SUFFIXES = re.compile(r"\.(jpe?g|jpe|jfif|mpo|png|webp|bmp|gif|tiff?|hei[cf]|hif|avif)$", re.IGNORECASE)
UNREADABLE = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, Image.DecompressionBombError)
_FORMATS = ["JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF"]
_NOT_TEXT = re.compile(r"'*(\s*[=+\-@＝＋－＠]|[\t\r\n]|\s*(\d[\d\s.,:/%e+-]*|\.\d+|true|false)$)", re.IGNORECASE)


class Export:
    """Takes the contents of an export's `model.onnx` and `tfzsl.json`."""

    def __init__(self, model: bytes, description: bytes, top_k: int = 5) -> None:
        self.session, self.about = onnxruntime.InferenceSession(model), json.loads(description)
        self.outputs = [output.name for output in self.session.get_outputs()]
        self.top_k = min(top_k, len(self.about["classes"]))

    def header(self) -> list[str]:
        ranks = (f"{what}_{rank + 1}" for rank in range(self.top_k) for what in ("class", "score", "probability"))
        return ["input", *["unknown"] * ("unknown" in self.outputs), *ranks]

    def row(self, name: str, content: bytes) -> list[str]:
        """Raises one of `UNREADABLE` for a broken photo."""
        pixels = resized(decoded(content), self.about["image_size"], self.about["resize"]["method"])
        found = dict(zip(self.outputs, self.session.run(None, {"pixels": pixels[None]}), strict=True))
        cells = [as_text(name), *(str(each).lower() for each in found.get("unknown", ()))]
        for best in np.argsort(-found["scores"][0], kind="stable")[: self.top_k]:
            chance = f"{found['probabilities'][0, best]:.6g}" if "probabilities" in found else ""
            cells += [as_text(self.about["classes"][best]), f"{found['scores'][0, best]:.6g}", chance]
        return cells


def decoded(content: bytes) -> Image.Image:
    """Returns upright RGB on white. A plain `convert("RGB")` shows what is under transparency, and clips 16 bits."""
    has_heif = False
    with suppress(ImportError):
        from pillow_heif import register_heif_opener

        register_heif_opener()
        has_heif = True
    try:
        image = Image.open(io.BytesIO(content), formats=_FORMATS + ["HEIF"] * has_heif)
    except Image.UnidentifiedImageError:
        raise ValueError("damaged, or in no known format") from None
    tags, raw_mode = dict(getattr(image, "tag_v2", {})), image.tile[0].args if image.format == "PNG" else ""
    image.load()
    if image.format == "PNG":  # Only its eXIf chunk turns it. Its clear colour is stated at the file's own depth.
        image.info = {key: image.info[key] for key in image.info.keys() & {"exif", "transparency"}}
        if (clear := image.info.get("transparency")) and raw_mode in ("L;2", "L;4"):
            image.info["transparency"] = clear * 255 // (2 ** int(raw_mode[-1]) - 1)
        elif clear and raw_mode == "RGB;16B":
            image.info["transparency"] = tuple(part // 256 for part in clear)
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode[0] in "IF":
        return _deep_grey(image, 12 if tags.get(258) == (12,) else None).convert("RGB")
    if tags and image.mode in ("RGBA", "LA"):  # A TIFF's last band may be infrared, above all in a GeoTIFF.
        is_alpha = tags.get(338) in ((1,), (2,)) and 34735 not in tags and np.max(image.getchannel("A")) == 255
        image = image if is_alpha else image.convert(image.mode[:-1])
    image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
    if (";16" in raw_mode or 16 in tags.get(258, ())) and 0 < np.max(image) < 64:
        raise ValueError("its 16-bit colours would be nearly black: save it with 8 bits")
    return image


def _deep_grey(image: Image.Image, bits: int | None) -> Image.Image:
    """Sensors of 10 to 14 bits store their values unscaled, so the brightest tells the depth."""
    values = np.asarray(image)
    if image.mode == "F" and 0 <= values.min() <= values.max() <= 1:
        return Image.fromarray(np.uint8(np.rint(255 * values)))
    if not np.array_equal(values, np.rint(values).clip(0, 65535)):
        raise ValueError("its values do not say what white is: scale them to 0 to 1")
    bits = bits or max(8, (int(values.max()).bit_length() + 1) // 2 * 2)
    return Image.fromarray(np.uint8(np.where(values == image.info.get("transparency"), 255, values // 2 ** (bits - 8))))


def resized(image: Image.Image, size: int, method: str) -> np.ndarray:
    """Returns float32 `[size, size, 3]`. Resizing in 8 bits would round the pixels, which changes close answers."""
    bands = [band.convert("F").resize((size, size), Image.Resampling[method.upper()]) for band in image.split()]
    return np.stack(bands, axis=-1).clip(0, 255)


def as_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running a name as a formula, or making a number of it."""
    return "'" + cell if _NOT_TEXT.match(cell) else cell


def is_photo(below_folder: str) -> bool:
    """Passes over what operating systems leave beside photos."""
    return bool(SUFFIXES.search(below_folder)) and not re.search(r"(^|[/\\])(\.|__MACOSX|@eaDir)", below_folder)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Classifies photos with an ONNX export of tfzsl.")
    parser.add_argument("export", type=Path, help="the folder with model.onnx and tfzsl.json")
    parser.add_argument("photos", type=Path, nargs="+", help="photos, or folders of them")
    parser.add_argument("--top-k", type=int, default=5)
    options = parser.parse_args(arguments)
    export = Export(*((options.export / name).read_bytes() for name in ("model.onnx", "tfzsl.json")), options.top_k)
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(export.header())
    for given in options.photos:
        found = sorted(path for path in given.rglob("*") if is_photo(str(path.relative_to(given))))
        for path in found if given.is_dir() else [given]:
            try:
                table.writerow(export.row(str(path), path.read_bytes()))
            except UNREADABLE as error:
                print(f"No answer for {path}: {error}", file=sys.stderr)


if __name__ == "__main__":
    main()
