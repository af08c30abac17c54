"""`tfzsl search`. It imports late, as in `commands`."""

import argparse
import json
from argparse import Namespace
from pathlib import Path

from tfzsl import run_layout
from tfzsl.cli import printing
from tfzsl.cli.classifier_flags import add_int8
from tfzsl.cli.opening import loaded
from tfzsl.cli.terminal import show
from tfzsl.errors import InputError


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", type=Path, metavar="PHOTOS", help="a folder of photos, which is left as it is")
    sought = parser.add_mutually_exclusive_group(required=True)
    sought.add_argument("--text", metavar="PHRASE", help="what the photos show; needs a backbone with a text tower")
    sought.add_argument("--like", type=Path, metavar="PHOTO", help="a photo that they resemble")
    parser.add_argument("--top-k", type=int, default=10, metavar="K", help="how many photos to find (default: 10)")
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    parser.add_argument("--out", type=Path, metavar="DIR", help="a new folder for copies of them, numbered by rank")
    add_int8(parser, "int8_backbone")
    parser.set_defaults(classes=None)


def search(options: Namespace) -> None:
    run_layout.require_classifier(options.run)
    from tfzsl.formats.images import find_images, is_hidden, read_image

    if options.top_k < 1:
        raise InputError(f"--top-k: {options.top_k} cannot be used. Give at least 1.")
    if options.like:
        read_image(options.like, at_least=1)
    elif not options.text.strip():
        raise InputError('--text: is empty. Say what the photos show, as in --text "a dented can".')
    if (out := options.out) and (out.is_file() or not all(is_hidden(path.name) for path in out.glob("*"))):
        raise InputError(f"{out}: is not an empty folder. Choose a new folder for --out.")
    if not (paths := find_images(options.photos) if options.photos.is_dir() else []):
        raise InputError(f"{options.photos}: is not a folder with photos. Check the path.")
    if not (classifier := loaded(options)).takes_images:
        raise InputError(f"{options.run}: was trained on features, and cannot read photos. Train it on images.")
    from tfzsl.workflows.search import search as search_photos
    from tfzsl.workflows.sorted_folder import put, short_name

    matches = search_photos(classifier, paths, options.like or options.text, options.top_k)
    for rank, (path, _) in enumerate(matches if out else (), start=1):
        put(path, out / f"{rank:0{len(str(len(matches)))}}-{short_name(path.stem)}{path.suffix}", link=False)
    for path, score in matches:
        if options.json:
            print(json.dumps({"input": str(path), "score": round(score, 6)}))
        else:
            show(f"{score:6.3f}  {path}")
    if out:
        printing.note(f"Copied to {out}.")
