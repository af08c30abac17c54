"""The settings of a user's own `ZeroShotModel` subclass."""

import functools
import importlib
import inspect
import sys
from dataclasses import dataclass, fields, make_dataclass
from typing import TYPE_CHECKING, Any, ClassVar, cast

from tfzsl.errors import InputError
from tfzsl.options import option
from tfzsl.recipes.preparation_settings import AS_PUBLISHED
from tfzsl.recipes.settings import GradientSettings, Values

if TYPE_CHECKING:
    from keras_tuner import HyperParameters

    from tfzsl.classifier.terms.model import ModelTerm
    from tfzsl.recipes.preparing import Prepared


@dataclass(frozen=True, kw_only=True)
class OwnSettings(GradientSettings):
    recipes = ("tuned", "paper")
    model_class: ClassVar[Any]

    @classmethod
    def recipe_values(cls, name: str, given: Values) -> Values:
        # Whether XLA can compile a user's own code is for the user to say.
        return {"batch_size": 128, "epochs": 30, "folds": 1, "xla": False} | (AS_PUBLISHED if name == "paper" else {})

    def model_space(self, hp: "HyperParameters") -> Values:
        """Only the user knows the ranges of the model's own settings. The preparation stays, for a fair comparison."""
        rate = self.learning_rate
        return {"learning_rate": hp.Float("learning_rate", rate / 10, rate * 10, sampling="log", default=rate)}

    @property
    def reads_unseen_vectors(self) -> bool:
        return False

    def build(self, prepared: "Prepared") -> "ModelTerm":
        from tfzsl.recipes.own_checks import checked_model

        keywords = {name: getattr(self, name) for name in _settable(self.model_class)}
        return prepared.term(checked_model(self.model_class, keywords, prepared))


def imported_class(spelling: str) -> type:
    """Imports `module:Class`. The module may be in the current folder."""
    module, _, name = spelling.partition(":")
    if "" not in sys.path:
        sys.path.append("")
    try:
        found = getattr(importlib.import_module(module), name)
    except Exception as error:  # A user's module may raise anything.
        raise InputError(
            f"{spelling}: cannot be imported ({type(error).__name__}: {error}). For the class Cosine in mine.py, "
            "write mine:Cosine, and run the command in that file's folder."
        ) from error
    settings_of(found)
    return cast(type, found)


@functools.cache
def settings_of(model_class: Any) -> type[OwnSettings]:
    """Returns settings that also have a field for each plain keyword of the class's constructor."""
    from tfzsl.models import ZeroShotModel

    if not (isinstance(model_class, type) and issubclass(model_class, ZeroShotModel)):
        raise InputError(
            f"model: a {type(model_class).__name__} cannot be trained. Give a model's name, or a subclass of "
            "tfzsl.models.ZeroShotModel. Give the class itself, since each validation fold builds its own."
        )
    for name, default in model_class._keywords().items():
        if default is inspect.Parameter.empty:
            raise InputError(f"model: {model_class.__name__} cannot be built without `{name}`. Give it a default.")
    own = _settable(model_class)
    if taken := [one.name for one in fields(OwnSettings) if one.name in own]:
        raise InputError(f"model: {model_class.__name__}'s `{taken[0]}` is also a setting of training. Rename it.")
    declared = [
        (name, tuple[int, ...] if isinstance(default, tuple) else type(default), option(default, "of your model"))
        for name, default in own.items()
    ]
    namespace = {"model_class": model_class}
    return make_dataclass("OwnSettings", declared, bases=(OwnSettings,), namespace=namespace, frozen=True, kw_only=True)


def _settable(model_class: Any) -> Values:
    def is_plain(value: Any) -> bool:
        return (
            all(type(item) is int for item in value) if type(value) is tuple else type(value) in (bool, int, float, str)
        )

    return {name: default for name, default in model_class._keywords().items() if is_plain(default)}
