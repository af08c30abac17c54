"""A scorer as one plain Keras model, which is how it is stored and how other tools take it."""

from typing import Any, Self

import keras
import numpy as np
from keras import ops, tree

from tfzsl.classifier.inputs import InputFormat
from tfzsl.classifier.scorer import Scorer
from tfzsl.classifier.terms.term import Term
from tfzsl.models.base import Tensor


@keras.saving.register_keras_serializable(package="tfzsl")
class ScoreModel(keras.Model):
    """Maps features to scores `[samples, classes]`, before the penalty."""

    def __init__(self, terms: dict[str, Term], class_count: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.term_names, self.terms, self.class_count = list(terms), list(terms.values()), class_count
        self.class_weights = [
            self.add_weight((class_count, *blank.shape[1:]), "zeros", trainable=False)
            for blank in tree.flatten(self._blanks())
        ]
        self.built = True

    @classmethod
    def of(cls, scorer: Scorer) -> Self:
        model = cls(scorer.terms, len(scorer))
        for weight, value in zip(model.class_weights, tree.flatten(scorer.classes), strict=True):
            weight.assign(value)
        return model

    def scorer(self, convert: Any = np.asarray) -> Scorer:
        classes = tree.pack_sequence_as(self._blanks(), [convert(weight) for weight in self.class_weights])
        return Scorer(dict(zip(self.term_names, self.terms, strict=True)), classes)

    def call(self, features: Tensor) -> Tensor:
        return self.scorer(ops.convert_to_tensor).subtotal(features).scores

    def compute_output_shape(self, input_shape: Any) -> tuple[int | None, int]:
        return input_shape[0], self.class_count

    def get_config(self) -> dict[str, Any]:
        terms = zip(self.term_names, map(keras.saving.serialize_keras_object, self.terms), strict=True)
        return {"terms": [list(pair) for pair in terms], "class_count": self.class_count}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        terms = {name: keras.saving.deserialize_keras_object(term) for name, term in config["terms"]}
        return cls(terms, config["class_count"])

    def _blanks(self) -> dict[str, Any]:
        return {name: term.blank() for name, term in zip(self.term_names, self.terms, strict=True)}


def plain_model(scorer: Scorer, form: InputFormat, penalties: np.ndarray, temperature: float | None) -> keras.Model:
    if (backbone := form.backbone) is None:
        inputs = features = keras.Input((form.width,), name="features")
    else:
        features = backbone(inputs := keras.Input((backbone.image_size, backbone.image_size, 3), name="pixels"))
    scores = keras.layers.Rescaling(1.0, (-penalties).tolist(), name="scores")(ScoreModel.of(scorer)(features))
    if temperature is None:
        return keras.Model(inputs, scores)
    return keras.Model(inputs, keras.layers.Softmax(name="probabilities")(scores / temperature))
