"""A term that is written in this one file is ranked, stored and exported."""

from dataclasses import replace

import keras
import numpy as np
import tensorflow as tf
from toys import toy_dataset

import tfzsl
from tfzsl.classifier.terms.term import Term


@keras.saving.register_keras_serializable(package="tests")
class FirstColumns(Term):
    def embed_samples(self, features):
        return features[:, : self.width]


def test_a_new_term_needs_no_other_change(tmp_path):
    plain, rows = tfzsl.train("eszsl", toy_dataset(), validate=False), toy_dataset().features[::40]
    vectors = np.random.default_rng(0).normal(size=(24, 2)).astype(np.float32)
    replace(plain, description=plain.description.with_term("first", FirstColumns(2), {"vector": vectors})).save(
        tmp_path
    )
    loaded, before = tfzsl.load(tmp_path), plain.predict(rows, 24)
    columns = np.array([[plain.classes.names.index(name) for name in names] for names in before.classes])
    expected = -np.sort(-before.scores - np.take_along_axis(rows[:, :2] @ vectors.T, columns, axis=1))[:, :5]
    np.testing.assert_allclose(loaded.predict(rows).scores, expected, atol=1e-5)
    served = tf.saved_model.load(loaded.export(tmp_path / "export")).signatures["serving_default"]
    np.testing.assert_allclose(served(features=rows)["scores"], expected, atol=1e-5)
