"""A scorer as one plain Keras model, which is how it is stored and how other tools take it."""

from typing import Any, Self

import keras
import numpy as np
from keras import ops, tree

from tfzsl.classifier.inputs import InputFormat
from tfzsl.classifier.ranking import Ranked, Ranker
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


class _Answers(keras.layers.Layer):
    """Maps features to a ranker's answers for every listed class."""

    def __init__(self, ranker: Ranker) -> None:
        super().__init__()
        self._ranker, self.model, self.built = ranker, ScoreModel.of(ranker.scorer), True

    def call(self, features: Tensor) -> Ranked:
        total, listed = self.model.scorer(ops.convert_to_tensor).subtotal(features), self._ranker.listed
        return self._ranker.answers(
            total, self._ranker.penalties.clip(max=1e30), lambda each: ops.take(each, listed, axis=1)
        )


def plain_model(ranker: Ranker, form: InputFormat) -> keras.Model:
    """Gives probabilities, or scores if there are none. It can be saved."""
    inputs, features = _inputs_and_features(form)
    scores = ScoreModel.of(ranker.scorer)(features)
    scores = keras.layers.Rescaling(1.0, (-ranker.penalties).tolist(), name="scores")(scores)
    if ranker.temperature is None:
        return keras.Model(inputs, scores)
    return keras.Model(inputs, keras.layers.Softmax(name="probabilities")(scores / ranker.temperature))


def answering_model(ranker: Ranker, form: InputFormat) -> keras.Model:
    """Gives a dict of `scores`, `probabilities` and `unknown`, as far as the ranker has them."""
    inputs, features = _inputs_and_features(form)
    return keras.Model(inputs, _Answers(ranker)(features))


def _inputs_and_features(form: InputFormat) -> tuple[Tensor, Tensor]:
    if (backbone := form.backbone) is None:
        return (inputs := keras.Input((form.width,), name="features")), inputs
    return (inputs := keras.Input((backbone.image_size, backbone.image_size, 3), name="pixels")), backbone(inputs)
