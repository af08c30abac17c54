import json
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
from own_method import Bilinear
from toys import QUICK, UNSEEN_COLOURS, toy_dataset, write_image_data

import tfzsl

DATA = toy_dataset()
RELOADING = """
import json, sys, numpy, tfzsl
try:
    tfzsl.load(sys.argv[1])
except tfzsl.InputError as error:
    print(error)
import own_method
print(json.dumps(tfzsl.load(sys.argv[1]).predict(numpy.ones(12)).scores.tolist()))
"""


def test_an_own_model_optimizer_and_callback_give_a_run_that_reloads_and_exports(tmp_path):
    seen = []

    class Stopping(keras.callbacks.Callback):
        def on_epoch_end(self, epoch, logs):
            seen.append(
                (epoch, "val_h" in logs, type(self.model.optimizer).__name__, int(self.model.optimizer.iterations))
            )
            self.model.stop_training = epoch == 1

    optimizer = keras.optimizers.RMSprop(0.05)
    classifier = tfzsl.train(
        Bilinear, DATA, tmp_path, width=5, optimizer=optimizer, callbacks=[Stopping()], patience=None, deviation=False
    )
    assert seen == [(epoch, validating, "RMSprop", 10 * epoch + 10) for validating in (True, False) for epoch in (0, 1)]
    assert classifier.metrics["t1"] > 60 and (tmp_path / "report.html").exists() and not optimizer.built
    assert json.loads((tmp_path / "settings.json").read_text())["settings"]["width"] == 5
    assert (classifier.export(tmp_path / "export") / "saved_model.pb").exists()
    command = [sys.executable, "-c", RELOADING, tmp_path]
    refusal, scores = subprocess.check_output(command, text=True, cwd=Path(__file__).parents[1]).splitlines()
    assert "holds Bilinear" in refusal and "import the module" in refusal
    np.testing.assert_allclose(json.loads(scores), classifier.predict(np.ones(12)).scores, atol=1e-5)
    with pytest.raises(tfzsl.InputError, match="the optimizer differs"):
        tfzsl.train(Bilinear, DATA, tmp_path, width=5, optimizer=keras.optimizers.RMSprop(), patience=None, resume=True)


def test_an_own_backbone_is_built_into_the_classifier_and_the_cache_tells_two_apart(tmp_path):
    def mean_colour(scale):
        layers = [keras.layers.Rescaling(scale), keras.layers.AveragePooling2D(4), keras.layers.Flatten()]
        return keras.Sequential([keras.Input((8, 8, 3)), *layers])

    data = tfzsl.load_dataset(write_image_data(tmp_path / "colours"), unseen=UNSEEN_COLOURS)
    tfzsl.train("eszsl", data, backbone=mean_colour(1 / 255), validate=False, penalty=0).save(tmp_path / "saved")
    loaded = tfzsl.load(tmp_path / "saved")
    assert loaded.feature_width == 12 and loaded.evaluate(data)["t1"] == 100
    raw = {"standardise": False, "centre": False, "whitening": None, "power": 1, "feature_length": None}
    once, twice = (tfzsl.prepare("eszsl", data, backbone=mean_colour(scale), **raw).features for scale in (1, 2))
    np.testing.assert_allclose(twice, 2 * once, rtol=1e-5)


class Unregistered(Bilinear):
    pass


@keras.saving.register_keras_serializable(package="mine")
class Forgetful(Bilinear):
    def __init__(self, class_vectors, sharpness=2.0, **kwargs):
        super().__init__(class_vectors, **kwargs)


def with_lambda():
    return keras.Sequential([keras.Input((8, 8, 3)), keras.layers.Lambda(lambda x: x / 255)])


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (Unregistered, dict, "register_keras_serializable"),
        (Forgetful, dict, "without `sharpness`"),
        (keras.Model, dict, "subclass of tfzsl.models.ZeroShotModel"),
        ("eszsl", lambda: {"backbone": with_lambda()}, "backbone: cannot be saved"),
        ("eszsl", lambda: {"backbone": 3}, "backbone: a int"),
        ("eszsl", lambda: {"callbacks": [keras.callbacks.History()]}, "solved without steps"),
        ("ssae", lambda: {"callbacks": [print]}, "keras.callbacks.Callback"),
        (tfzsl.models.SSAE, lambda: {"optimizer": keras.optimizers.SGD(), "learning_rate": 1}, "Set it there"),
    ],
)
def test_what_cannot_be_used_or_saved_is_refused_before_training(model, arguments, message, tmp_path):
    with pytest.raises(tfzsl.InputError, match=message):
        tfzsl.train(model, DATA, tmp_path, **arguments())
    assert not list(tmp_path.glob("[!.]*"))


def test_a_hand_fitted_model_becomes_the_classifier_that_train_gives(trained):
    expected, prepared = trained("prototypes"), tfzsl.prepare("prototypes", DATA, **QUICK["prototypes"])

    def fitted(part):
        model = tfzsl.models.Prototypes(part.class_vectors, **expected.metrics["chosen"])
        model.fit(part.features, part.labels)
        return model

    classifier = prepared.classifier(fitted(prepared), fitted(prepared.validation))
    assert classifier.penalty == pytest.approx(expected.penalty, rel=1e-4)
    assert classifier.evaluate(DATA)["h"] == pytest.approx(expected.metrics["h"])
    with pytest.raises(tfzsl.InputError, match=r"Use prepared\.validation\.class_vectors"):
        prepared.classifier(fitted(prepared), fitted(prepared))


def test_the_public_pairs_train_iciness_from_a_random_start():
    prepared = tfzsl.prepare("iciness", DATA, start="random")
    model = tfzsl.models.ICINESS(prepared.class_vectors, fusion_units=(64,), activation="relu")
    model.compile(optimizer=keras.optimizers.Adam(0.02), metrics=["accuracy"])
    history = model.fit(
        tfzsl.pair_batches(prepared.features, prepared.labels), steps_per_epoch=100, epochs=2, shuffle=False, verbose=0
    )
    assert history.history["accuracy"][-1] > 0.8 and prepared.classifier(model).evaluate(DATA)["t1"] > 60
