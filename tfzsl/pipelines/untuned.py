"""Switches off tf.data's tuner."""

import tensorflow as tf


def untuned(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Closing a tuned pipeline can wait out the tuner's sleep, which doubles as the pipeline ages.

    Without the tuner, a map with `AUTOTUNE` keeps its starting parallelism, which follows the number of cores.
    """
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)
