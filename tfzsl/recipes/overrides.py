"""Turns a recipe, a config file and flags or keywords into checked settings."""

import json
import math
import os
import tomllib
import types
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, get_args, get_origin

from tfzsl.errors import InputError, suggestion
from tfzsl.recipes import METHODS
from tfzsl.recipes.own import imported_class, settings_of
from tfzsl.recipes.settings import Settings, StepSettings

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_KINDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


Model = str | type


def name_of(model: Model) -> str:
    """Returns a method's name in commands and records. A class that is not one of ours goes by its own."""
    if isinstance(model, str):
        return model
    name = getattr(model, "__name__", type(model).__name__)
    return name.lower() if isinstance(model, type) and model.__module__.startswith("tfzsl.models.") else name


def as_model(model: Model) -> Model:
    """Returns the class that `module:Class` names, and any other model as it is."""
    return imported_class(model) if isinstance(model, str) and ":" in model else model


def method(model: Model) -> type[Settings]:
    if not isinstance(model, str):
        is_ours = isinstance(model, type) and model.__module__.startswith("tfzsl.") and name_of(model) in METHODS
        return METHODS[name_of(model)] if is_ours else settings_of(model)
    if model not in METHODS:
        raise InputError(
            f"There is no model {model!r}.{suggestion(str(model), METHODS)} Choose from: {', '.join(METHODS)}."
        )
    return METHODS[model]


def resolve(model: Model, recipe: str, given: dict[str, Any]) -> Settings:
    """Returns the recipe's settings with the checked values of `given` on top."""
    kind = method(model)
    if recipe not in kind.recipes:
        raise InputError(
            f"--recipe {recipe}: {name_of(model)} has no such recipe. Choose from: {', '.join(kind.recipes)}."
        )
    steps = {one.name for one in fields(StepSettings)}
    if not kind.takes_steps(given) and (unused := sorted(steps & given.keys())):
        raise InputError(f"{unused[0]}: {name_of(model)} is solved without steps. Leave it out, or add --deep.")
    values: dict[str, Any] = kind.defaults(recipe, given) | given | {"recipe": recipe}
    return kind(**values)


def gather(
    model: Model, recipe: str | None, config: str | os.PathLike[str] | None, given: dict[str, Any]
) -> tuple[str, dict[str, Any]]:
    """Returns the recipe's name and every checked override. Direct values win over the config file's."""
    stored = _read_config(Path(config)) if config else {}
    if stored.pop("model", name_of(model)) != name_of(model):
        raise InputError(
            f"{config}: holds settings for another model than {name_of(model)}. Train the model that it names."
        )
    stored_recipe, recipes = str(stored.pop("recipe", "tuned")).strip().lower(), method(model).recipes
    if stored_recipe not in recipes:
        raise InputError(f"{config}: recipe: {stored_recipe!r} cannot be used. Give one of {', '.join(recipes)}.")
    return recipe or stored_recipe, checked(model, stored, f"{config}: ") | checked(model, given)


def checked(model: Model, values: dict[str, Any], place: str = "") -> dict[str, Any]:
    """Converts each value, which may be text, to its setting's type and checks its range."""
    known = {each.name: each for each in fields(method(model))}
    result = {}
    for spelling, value in values.items():
        name = spelling.replace("-", "_")
        if name not in known:
            raise InputError(
                f"{place}{name_of(model)} has no setting {spelling!r}.{suggestion(name, known)} "
                f"`tfzsl train {name_of(model) if name_of(model) in METHODS else 'MODEL'} --help-all` lists them."
            )
        try:
            result[name] = _converted(known[name], value)
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError):
            raise InputError(f"{place}{name}: {value!r} cannot be used. Give {_expected(known[name])}.") from None
    return result


def config_text(model: Model, recipe: str, values: dict[str, Any]) -> str:
    """Returns a config file. JSON's scalars and lists are also TOML's, but TOML has no null."""
    words = {each.name: each.metadata["unset"] for each in fields(method(model))}
    pairs = {"model": name_of(model), "recipe": recipe} | {k: words[k] if v is None else v for k, v in values.items()}
    return "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in pairs.items())


def base_type(setting: Field) -> Any:
    """Returns a setting's type without its `| None`."""
    return get_args(setting.type)[0] if isinstance(setting.type, types.UnionType) else setting.type


def _read_config(path: Path) -> dict[str, Any]:
    is_json = path.suffix.lower() == ".json"
    try:
        raw = path.read_bytes()
        text = raw.decode(json.detect_encoding(raw))
        if not text.strip():
            raise ValueError("it is empty")
        return dict(json.loads(text) if is_json else tomllib.loads(text))
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path given to --config.") from error
    except (ValueError, TypeError) as error:
        example = '{"optimizer": "adam"}' if is_json else 'optimizer = "adam"'
        raise InputError(f"{path}: not a valid config file ({error}). Write it in UTF-8, like: {example}") from error


def _converted(setting: Field, value: Any) -> Any:
    kind = base_type(setting)
    words = ("none", "") if get_origin(kind) is tuple else (setting.metadata["unset"],)
    is_nothing = value is None or (isinstance(value, str) and value.strip().lower() in words)
    if get_origin(kind) is tuple:
        items = [] if is_nothing else value.split(",") if isinstance(value, str) else value
        return tuple(_scalar(setting, int, item) for item in ([items] if isinstance(items, int) else items))
    if is_nothing and kind is not setting.type:
        return None
    return _scalar(setting, kind, "none" if value is None else value)


def _scalar(setting: Field, kind: type, value: Any) -> Any:
    rules = setting.metadata
    if kind is bool:
        return _TRUTH[str(value).strip().lower()]
    if kind is str:
        text = value.strip().lower() if rules["choices"] else os.fspath(value)
        if rules["choices"] and text not in rules["choices"]:
            raise ValueError
        return text
    number = float(value)
    in_range = rules.get("at_least", -math.inf) <= number <= rules.get("at_most", math.inf)
    is_whole_enough = kind is float or number.is_integer()
    if isinstance(value, bool) or not (math.isfinite(number) and in_range and is_whole_enough):
        raise ValueError
    if number <= rules.get("above", -math.inf):
        raise ValueError
    return kind(number)


def _expected(setting: Field) -> str:
    rules, kind = setting.metadata, base_type(setting)
    if rules["choices"]:
        return f"one of {', '.join(rules['choices'])}"
    bounds = [f"{rule.replace('_', ' ')} {rules[rule]}" for rule in ("at_least", "above", "at_most") if rule in rules]
    what = ", ".join([_KINDS.get(kind, "whole numbers separated by commas"), *bounds])
    return what if kind is setting.type else f"{what}, or {rules['unset']}"
