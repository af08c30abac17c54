"""Trains under a strategy, also with interruptions, and stores the results. `test_distribution.py` starts it."""

import fcntl
import json
import os
import signal
import socket
import struct
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
import toys

import tfzsl

# Adam's first step is the sign of the gradient, which turns rounding near zero into a full step. SGD shows the maths.
SGD = {"optimizer": "sgd", "learning_rate": 1e-3}
DEEP = {"learning_rate": 0.05, "backbone_rate": 0.5, "frozen_batch_norm": False, "validate": False}
# No fitted preparation, which would magnify rounding in directions where the toy images never vary.
DEEP |= {"joint": True, "start": "random", "power": 1, "whitening": None, "centre": False}
JOBS = {
    "ssae": ("ssae", toys.QUICK["ssae"] | SGD | {"epochs": 2}),
    "shallow": (
        "iciness",
        toys.QUICK["iciness"]
        | {"activation": "tanh", "epochs": 1, "steps_per_epoch": 10, "batch_size": 32, "validate": False, "xla": True},
    ),
    "deep": ("iciness", toys.QUICK_DEEP | SGD | DEEP),
}


def train_all(strategy, folder):
    weights = {}
    for name, (model, settings) in JOBS.items():
        data = (
            tfzsl.load_dataset(folder / "colours", unseen=toys.UNSEEN_COLOURS) if name == "deep" else toys.toy_dataset()
        )
        out = folder / "run" if (name, strategy) == ("ssae", "multi-worker") else None
        weights[name] = toys.weights_of(tfzsl.train(model, data, out, strategy=strategy, **settings))
    return weights


def step_that_overflows_on_the_second_replica():
    """Returns a weight after that step, and after a sound one."""
    import keras
    import tensorflow as tf

    from tfzsl.training.distribution import _strategy
    from tfzsl.training.optimizers import SharedLossScale

    with (strategy := _strategy("mirrored")).scope():
        weight, optimizer = keras.Variable(1.0), SharedLossScale(keras.optimizers.SGD(0.25), initial_scale=2.0)
        optimizer.build([weight])

    @tf.function
    def step(gradients):
        replica = tf.distribute.get_replica_context
        strategy.run(lambda: optimizer.apply([gradients[replica().replica_id_in_sync_group]], [weight]))

    return [(step(tf.constant(gradients)), float(weight.numpy()))[1] for gradients in ([1, np.inf], [1.0, 2.0])]


def disturb_second_worker(index, folder):
    """Gives it a Ctrl-C, resumes, and then lets it die in a new run."""
    from tqdm import tqdm

    model, settings = JOBS["shallow"]

    def train(action=lambda: None, **options):
        steps = []

        def after_step(*_):
            steps.append(None)
            if index == 1 and len(steps) == 3:
                action()

        with mock.patch.object(tqdm, "update", after_step):
            return tfzsl.train(model, toys.toy_dataset(), strategy="multi-worker", **options, **settings)

    try:
        train(lambda: signal.raise_signal(signal.SIGINT), out=folder / "interrupted")
    except KeyboardInterrupt:
        with np.load(folder / "interrupted" / "checkpoints" / "refit.npz") as stored:
            step = json.loads(str(stored["state"]))["step"]
        resumed = toys.weights_of(train(out=folder / "interrupted", resume=True))
        np.savez(folder / f"resumed-{index}.npz", shallow=resumed, step=step)
    try:
        train(lambda: os._exit(0))
    except tfzsl.TrainingError as error:
        (folder / "lost.txt").write_text(str(error))


def start_workers(folder):
    """Runs two workers. They listen on every interface, so the caller gives us a namespace with loopback alone."""
    with socket.socket() as control:
        fcntl.ioctl(control, 0x8914, struct.pack("16sH14x", b"lo", 0x41))  # SIOCSIFFLAGS: up and running
    workers = []
    try:
        for index in range(2):
            cluster = {"cluster": {"worker": ["127.0.0.1:23450", "127.0.0.1:23451"]}}
            environment = os.environ | {"TF_CONFIG": json.dumps(cluster | {"task": {"type": "worker", "index": index}})}
            workers.append(subprocess.Popen([sys.executable, __file__, f"worker-{index}", folder], env=environment))
        return max(abs(worker.wait(timeout=240)) for worker in workers)
    finally:
        for worker in workers:
            worker.kill()


if __name__ == "__main__":
    role, folder = sys.argv[1], Path(sys.argv[2])
    if role == "workers":
        sys.exit(start_workers(folder))
    if role == "mirrored":
        import tensorflow as tf

        tf.config.set_visible_devices([], "GPU")
        cpu = tf.config.list_physical_devices("CPU")[0]
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    np.savez(folder / f"{role}.npz", **train_all("mirrored" if role == "mirrored" else "multi-worker", folder))
    if role == "mirrored":
        np.save(folder / "overflow.npy", step_that_overflows_on_the_second_replica())
    else:
        disturb_second_worker(int(role[-1]), folder)
