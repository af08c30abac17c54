"""What the models of a comparison share, and the sentences that say so under its table."""

from dataclasses import asdict, fields

from tfzsl.data.dataset import Dataset
from tfzsl.recipes.settings import ModelSettings, PreparationSettings, Settings, Values
from tfzsl.workflows.preflight import has_official_fold

_OF_FOLDS = ("validate", "folds", "validation_share", "validation_classes")
# A length only sets the scale at which a model's own rate works, and the projection keeps its network small.
_OF_THE_MODEL = ("feature_length", "class_length", "project")
_OF_INPUTS = ("backbone", "weights", "image_size", "prompt", "photos", "train_on_seen_test")
_PREPARATION = [one.name for one in fields(PreparationSettings) if one.name not in _OF_THE_MODEL]


def shared_folds(dataset: Dataset, recipe: str, given: Values) -> Values:
    """Returns the settings that decide the folds. They overrule each model's recipe and config file."""
    usual = asdict(Settings())
    if recipe == "paper":
        usual |= {"folds": 1, "validation_classes": "official" if has_official_fold(dataset) else "random"}
    return {name: given.get(name, usual[name]) for name in _OF_FOLDS}


def in_words(terms: dict[tuple[str, str], Settings], seeds: int) -> list[str]:
    """`terms` has the settings that were used, by the labels of the data and the model."""
    folds = " or ".join(dict.fromkeys(map(_folds, terms.values())))
    notes = [f"Seeds: {seeds}. All models had the same validation: {folds}. No choice saw the test samples."]
    if on_paper := dict.fromkeys(model for (_, model), each in terms.items() if each.recipe == "paper"):
        notes.append(
            f"These had their paper recipes, each with its own preparation and penalty: {', '.join(on_paper)}."
        )
    tuned = {key: each for key, each in terms.items() if each.recipe != "paper" and isinstance(each, ModelSettings)}
    firsts: dict[str, tuple[str, Settings]] = {}
    apart: dict[str, str] = {}
    for (data, model), each in tuned.items():
        first, usual = firsts.setdefault(data, (model, each))
        names = [name for name in (*_OF_INPUTS, *_PREPARATION) if getattr(each, name) != getattr(usual, name)]
        apart |= {model: f"{model} differs from {first} in {', '.join(names)}"} if names else {}
    if apart:
        notes.append(f"The preparation was not the same: {'; '.join(apart.values())}.")
    elif tuned:
        who = "The others" if on_paper else "All models"
        notes.append(f"{who} had the same preparation of features and class vectors, before any scaling of their own.")
    if projecting := dict.fromkeys(model for (_, model), each in tuned.items() if each.project):
        notes.append(f"These keep only the directions in which seen classes differ: {', '.join(projecting)}.")
    return notes


def _folds(settings: Settings) -> str:
    if not settings.validate:
        return "none"
    if settings.validation_classes == "official":
        return "the official validation classes"
    return f"{settings.folds} random fold{'s' * (settings.folds > 1)} of held-out classes"
