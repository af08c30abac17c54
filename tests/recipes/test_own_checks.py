import keras
import numpy as np
import pytest
from keras import ops
from toys import toy_dataset

import tfzsl

DATA = toy_dataset()
QUICK = {"validate": False, "penalty": 0, "deviation": False}


@keras.saving.register_keras_serializable()
class Bilinear(tfzsl.models.ZeroShotModel):
    def create_weights(self, feature_width, vector_width):
        self.matrix = self.add_weight((feature_width, vector_width))

    def embed_samples(self, samples):
        return keras.ops.matmul(samples, self.matrix)

    def embed_classes(self, vectors):
        return vectors


def test_the_manuals_model_of_ten_lines_names_unseen_classes():
    assert tfzsl.train(Bilinear, DATA, learning_rate=0.1, epochs=5, **QUICK).metrics["t1"] > 60


def made_by(make):
    return {"create_weights": lambda self, *widths: setattr(self, "matrix", make(self, *widths))}


MISTAKES = {
    "create_weights is missing": {"create_weights": tfzsl.models.ZeroShotModel.create_weights},
    r"create_weights failed .*takes 2 positional.*feature_width, vector_width": {"create_weights": lambda _, shape: 0},
    r"create_weights failed at line \d+ of test_own_checks.py .*'width'": made_by(lambda self, *_: self.width),
    "create_weights makes values that are not saved": made_by(lambda _, *shape: keras.random.normal(shape)),
    r"embed_samples failed .*\[3,13\].*\[6,13\]": made_by(lambda self, *shape: self.add_weight(shape[::-1])),
    r"embed_samples was given \[3, 13\], and returned NoneType": {"embed_samples": lambda self, samples: None},
    r"embed_classes was given \[4, 6\], and returned \[18, 6\]": {"embed_classes": lambda self, _: self.class_vectors},
    r"score failed .*equally wide": {"embed_classes": lambda self, vectors: vectors[:, :2]},
    r"score was given .*returned \[4, 3\]": {"score": lambda self, x, a: ops.matmul(a, ops.transpose(x))},
    "scores are not finite": {"embed_classes": lambda self, vectors: ops.log(vectors)},
    r"__init__ failed .*super\(\)": {"__init__": lambda self: None},
    r"fit failed at line \d+ .*keras.ops alone": {"embed_classes": lambda self, vectors: np.tanh(vectors)},
    "fit failed .*gradient": {"compute_loss": lambda self, x, *_, **__: ops.mean(x)},
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_in_a_users_model_is_named_in_one_line(message, tmp_path):
    name = f"Mistake{list(MISTAKES).index(message)}"
    kind = keras.saving.register_keras_serializable("mine")(type(name, (Bilinear,), MISTAKES[message]))
    with pytest.raises(tfzsl.InputError, match=f"^model: {name}.*{message}") as refusal:
        tfzsl.train(kind, DATA, tmp_path, **QUICK)
    assert str(refusal.value).isprintable() and not list(tmp_path.glob("[!.]*"))
