"""A user's method, in a module of its own so that a new process can import it."""

import keras

import tfzsl


@keras.saving.register_keras_serializable(package="mine")
class Bilinear(tfzsl.models.ZeroShotModel):
    def __init__(self, class_vectors, width=4, **kwargs):
        super().__init__(class_vectors, **kwargs)
        self.width = width

    def create_weights(self, feature_width, vector_width):
        self.left = self.add_weight((feature_width, self.width))
        self.right = self.add_weight((vector_width, self.width))

    def embed_samples(self, samples):
        return keras.ops.matmul(samples, self.left)

    def embed_classes(self, vectors):
        return keras.ops.matmul(vectors, self.right)
