"""Times tfzsl beside transformers on PyTorch, from the same files to vectors and with the same threads."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from benchmarking.timing import median_seconds

from tfzsl.formats.images import find_images
from tfzsl.reporting.markup import markdown

SIGLIP, DINOV2, RESNET = "google/siglip-base-patch16-224", "facebook/dinov2-small", "timm/resnet50.a1_in1k"
# What is embedded, by which model, and the precisions of tfzsl and of PyTorch.
MEASURES = {
    "siglip": ("images", SIGLIP, ["float32", "int8"], ["float32", "bfloat16"]),
    "texts": ("texts", SIGLIP, ["float32"], ["float32"]),
    "dinov2": ("images", DINOV2, ["float32", "int8"], ["float32"]),
    "resnet": ("images", RESNET, ["float32"], ["float32"]),
}
_AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}
_OURS, _THEIRS = (Path(__file__).parent / "benchmarking" / f"{side}_side.py" for side in ("tfzsl", "pytorch"))
_PACKAGES = ("torch", "transformers", "pillow", "sentencepiece", "protobuf")
_NAMES = ("apple", "banana", "juice", "milk", "pepper")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=Path, required=True, help="a folder of JPEG files")
    parser.add_argument("--torch-env", type=Path, required=True, help="PyTorch's environment, made if it is absent")
    parser.add_argument("--only", nargs="+", choices=[*MEASURES, "first"], default=[*MEASURES, "first"])
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--avx2", action="store_true", help="hold both sides to AVX2, and to float32")
    parser.add_argument("--count", type=int, default=32, help="images or texts in a round")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if not (torch := options.torch_env / "bin" / "python").exists():
        subprocess.run([sys.executable, "-m", "venv", options.torch_env], check=True)
        subprocess.run([torch, "-m", "pip", "install", "-q", *_PACKAGES], check=True)
    os.environ |= dict.fromkeys(("TF_NUM_INTRAOP_THREADS", "OMP_NUM_THREADS"), str(options.threads))
    os.environ |= {"TF_CPP_MIN_LOG_LEVEL": "3"} | (_AVX2 if options.avx2 else {})
    paths = find_images(options.images)
    paths = [path.resolve() for path in paths[:: max(len(paths) // options.count, 1)][: options.count]]
    with tempfile.TemporaryDirectory() as scratch:
        rows = [row for name in options.only if name in MEASURES for row in _rates(name, paths, options, Path(scratch))]
        print(markdown(["model", "by", "a second", "ratio", "least cosine"], rows))
        if "first" in options.only:
            print(markdown(["first answer", "seconds", "ratio"], _first_answers(paths[0], options, Path(scratch))))


def _rates(name: str, paths: list[Path], options: argparse.Namespace, scratch: Path) -> Iterator[list[str]]:
    """Each side waits in a process of its own, and does a round for each line that it is sent."""
    kind, model, *precisions = MEASURES[name]
    ours, theirs = (each[:1] if options.avx2 else each for each in precisions)
    sides = {f"PyTorch, {each}": [options.torch_env / "bin" / "python", _THEIRS, each] for each in theirs}
    sides |= {f"tfzsl, {each}": [sys.executable, _OURS, each] for each in ours}
    inputs = paths if kind == "images" else [f"a photo of a {path.parent.name} {path.stem}" for path in paths]

    def one_round(process: subprocess.Popen) -> None:
        assert process.stdin and process.stdout
        print(file=process.stdin, flush=True)
        if not process.stdout.readline():
            raise SystemExit(f"{name}: a side failed. See its output above.")

    with ExitStack() as stack:
        commands = ([*command, kind, model, scratch / f"{side}.npy", *inputs] for side, command in sides.items())
        pipes = partial(subprocess.Popen, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        processes = [stack.enter_context(pipes(command)) for command in commands]
        seconds = median_seconds(*(partial(one_round, each) for each in processes), repeats=options.repeats)
    vectors = [each / np.linalg.norm(each, axis=1)[:, None] for each in (np.load(scratch / f"{s}.npy") for s in sides)]
    for side, own, unit in zip(sides, seconds, vectors, strict=True):
        cosine = "" if model == RESNET else f"{np.sum(unit * vectors[0], axis=1).min():.4f}"
        yield [f"{model}, {kind}", side, f"{len(inputs) / own:.1f}", f"{seconds[0] / own:.2f}", cosine]


def _first_answers(photo: Path, options: argparse.Namespace, scratch: Path) -> list[list[str]]:
    """From the start of a process to its end. The ONNX side is the manual's own program."""
    run = partial(subprocess.run, check=True, capture_output=True, cwd=scratch)
    tfzsl, manual = [sys.executable, "-m", "tfzsl"], Path(__file__).parents[1] / "docs" / "portable.md"
    (scratch / "names.txt").write_text("\n".join(_NAMES))
    (scratch / "photo.jpg").write_bytes(photo.read_bytes())
    run([*tfzsl, "train", "names", "--classes", "names.txt", "--backbone", f"hf://{SIGLIP}", "--out", "run"])
    run([*tfzsl, "export", "run", "exports/zoo", "--format", "onnx"])
    pipeline = f"pipeline('zero-shot-image-classification', {SIGLIP!r})('photo.jpg', candidate_labels={_NAMES})"
    commands = {
        "a transformers pipeline": [
            *("env", "HF_HUB_OFFLINE=1", options.torch_env.absolute() / "bin" / "python"),
            *("-c", f"from transformers import pipeline; {pipeline}"),
        ],
        "tfzsl predict": [*tfzsl, "predict", "run", "photo.jpg"],
        "the ONNX export": [sys.executable, "-c", manual.read_text().split("```python\n")[1].split("```")[0]],
    }
    seconds = median_seconds(*(partial(run, command) for command in commands.values()), repeats=options.repeats)
    return [[name, f"{own:.1f}", f"{own / seconds[0]:.2f}"] for name, own in zip(commands, seconds, strict=True)]


if __name__ == "__main__":
    main()
