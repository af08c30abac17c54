"""What the machine computes with, and what a GPU needs: memory as it is wanted, exact products, and advice."""

import functools
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import tensorflow as tf
from numpy._core._multiarray_umath import __cpu_features__

from tfzsl.errors import TrainingError
from tfzsl.progress import log

# Linux's driver, and that of WSL 2.
_NVIDIA_SIGNS = ("/dev/nvidiactl", "/usr/lib/wsl/lib/nvidia-smi")


@functools.cache
def set_up() -> None:
    """Comes before the first tensor, after which TensorFlow has taken all of a card's memory."""
    gpus = tf.config.list_physical_devices("GPU")
    for gpu in gpus:
        with suppress(RuntimeError, ValueError):  # The caller's own code has set the devices up already.
            tf.config.experimental.set_memory_growth(gpu, True)
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if not gpus and not is_hidden and any(Path(sign).exists() for sign in _NVIDIA_SIGNS):
        log.warning(
            "This machine has an NVIDIA card that TensorFlow cannot use, so the CPU does the work. In the tfzsl "
            'checkout, run: %s -m pip install ".[gpu]". If this notice stays, TF_CPP_MIN_LOG_LEVEL=0 shows the cause.',
            sys.executable,
        )


def has_gpu() -> bool:
    return bool(tf.config.get_visible_devices("GPU"))


def prefers_bfloat16() -> bool:
    """Whether the CPU does the work and oneDNN may use its bfloat16. Without that, the type is many times slower."""
    limit = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper()
    is_held_back = os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "0" or not re.search("^$|ALL|DEFAULT|BF16|AMX", limit)
    is_refused = os.environ.get("TFZSL_BFLOAT16") == "0"
    return bool(__cpu_features__.get("AVX512BF16")) and not (is_held_back or is_refused or has_gpu())


@contextmanager
def exact_products() -> Iterator[None]:
    """Switches off TF32, which from Ampere on rounds the factors of float32 products to about three digits."""
    was_on = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(was_on)


@contextmanager
def advising_on_memory() -> Iterator[None]:
    """Only the message tells: a full disk has the same class of error, and cuDNN and XLA use others."""
    try:
        yield
    except MemoryError as error:
        raise TrainingError("The machine ran out of memory. Stop other programs, or raise `ulimit -v`.") from error
    except tf.errors.OpError as error:
        if not re.search(r"\bOOM\b|(?i:out.of.memory|failed to allocate memory)", error.message):
            raise
        raise TrainingError(
            f"The {'GPU' if has_gpu() else 'machine'} ran out of memory. Lower --batch-size or --image-size, freeze "
            "early stages with --freeze-until, or stop other programs that use it."
        ) from error
