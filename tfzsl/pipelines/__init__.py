"""The tf.data pipelines: pairs, images and augmentation."""
