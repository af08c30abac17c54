"""Times tfzsl beside transformers on PyTorch, from the same files to vectors and with the same threads."""

import argparse
import os
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.parts.timing import median_seconds
from tfzsl.formats.images import find_images
from tfzsl.reporting.markup import markdown

SIGLIP, DINOV2, RESNET = "google/siglip-base-patch16-224", "facebook/dinov2-small", "timm/resnet50.a1_in1k"
# What is embedded, by which model, and the precisions of tfzsl and of PyTorch.
MEASURES = {
    "siglip": ("images", SIGLIP, ["default", "int8"], ["float32", "bfloat16"]),
    "texts": ("texts", SIGLIP, ["default"], ["float32"]),
    "dinov2": ("images", DINOV2, ["default", "int8"], ["float32"]),
    "resnet": ("images", RESNET, ["default"], ["float32"]),
}
_AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}
_OURS, _THEIRS = (Path(__file__).parent / "parts" / f"{side}_side.py" for side in ("tfzsl", "pytorch"))
_PACKAGES = ("torch", "transformers", "pillow", "sentencepiece", "protobuf")
_NAMES = ("apple", "banana", "juice", "milk", "pepper")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=Path, required=True, help="a folder of JPEG files")
    parser.add_argument("--torch-env", type=Path, required=True, help="PyTorch's environment, made if it is absent")
    parser.add_argument("--only", nargs="+", choices=[*MEASURES, "first"], default=[*MEASURES, "first"])
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--avx2", action="store_true", help="hold both sides to AVX2")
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
        print(_processor(), f"{options.threads} threads", sep=", ")
        rows = [row for name in options.only if name in MEASURES for row in _rates(name, paths, options, Path(scratch))]
        print(markdown(["model", "by", "a second of processor time", "ratio to the first", "least cosine"], rows))
        if "first" in options.only:
            print(markdown(["first answer", "seconds", "ratio"], _first_answers(paths[0], options, Path(scratch))))


def _processor() -> str:
    details = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    name = found[1] if (found := re.search(r"model name\s*: (.*)", details)) else platform.processor()
    return ", ".join([name, *(flag for flag in ("avx2", "avx512_vnni", "avx512_bf16", "amx_bf16") if flag in details)])


def _rates(name: str, paths: list[Path], options: argparse.Namespace, scratch: Path) -> Iterator[list[str]]:
    """Each side waits in a process of its own, and for each line that it is sent does a round and prints its time."""
    kind, model, ours, theirs = MEASURES[name]
    if options.avx2 or "avx512_bf16" not in _processor():  # PyTorch would emulate it, many times as slowly.
        theirs = theirs[:1]
    sides = {f"PyTorch, {each}": [options.torch_env / "bin" / "python", _THEIRS, each] for each in theirs}
    sides |= {f"tfzsl, {each}": [sys.executable, _OURS, each] for each in ours}
    inputs = paths if kind == "images" else [f"a photo of a {path.parent.name} {path.stem}" for path in paths]

    def one_round(process: subprocess.Popen) -> float:
        assert process.stdin and process.stdout
        print(file=process.stdin, flush=True)
        if not (seconds := process.stdout.readline()):
            raise SystemExit(f"{name}: a side failed. See its output above.")
        return float(seconds)

    with ExitStack() as stack:
        commands = ([*command, kind, model, scratch / f"{side}.npy", *inputs] for side, command in sides.items())
        pipes = partial(subprocess.Popen, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        processes = [stack.enter_context(pipes(command)) for command in commands]
        seconds = np.median([list(map(one_round, processes)) for _ in range(1 + options.repeats)][1:], axis=0)
    vectors = [each / np.linalg.norm(each, axis=1)[:, None] for each in (np.load(scratch / f"{s}.npy") for s in sides)]
    for side, own, unit in zip(sides, seconds, vectors, strict=True):
        cosine = "" if model == RESNET else f"{np.sum(unit * vectors[0], axis=1).min():.4f}"
        yield [f"{model}, {kind}", side, f"{len(inputs) / own:.2f}", f"{seconds[0] / own:.2f}", cosine]


def _first_answers(photo: Path, options: argparse.Namespace, scratch: Path) -> list[list[str]]:
    """From the start of a process to its end."""
    run = partial(subprocess.run, check=True, capture_output=True, cwd=scratch)
    tfzsl, example = (
        [sys.executable, "-m", "tfzsl"],
        Path(__file__).resolve().parents[1] / "examples" / "onnx_predict.py",
    )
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
        "tfzsl predict": [
            "env",
            f"TFZSL_CACHE={scratch / 'cache'}",
            "TFZSL_CACHE_GB=0",
            *tfzsl,
            "predict",
            "run",
            "photo.jpg",
        ],
        "the same, of a cached photo": [*tfzsl, "predict", "run", "photo.jpg"],
        "the ONNX export": [sys.executable, example, "exports/zoo", "photo.jpg"],
    }
    seconds = median_seconds(*(partial(run, command) for command in commands.values()), repeats=options.repeats)
    return [[name, f"{own:.1f}", f"{own / seconds[0]:.2f}"] for name, own in zip(commands, seconds, strict=True)]
