"""Finds the files of a pretrained model, in a folder or on Hugging Face."""

import json
from pathlib import Path
from typing import Any

from tfzsl.errors import InputError, import_extra

HUB = "hf://"


def is_preset(name: str) -> bool:
    return name.startswith(HUB) or Path(name, "config.json").is_file()


def preset_file(preset: str, name: str, extra: str = "hub") -> Path | None:
    """Returns one file of `hf://owner/model` or of a folder, or None if the model has no such file."""
    if not preset.startswith(HUB):
        return Path(preset, name) if Path(preset, name).is_file() else None
    hub = import_extra("huggingface_hub", extra, preset)
    errors, repository = import_extra("huggingface_hub.errors", extra, preset), preset.removeprefix(HUB)
    try:
        # The cache comes first, so that new classes get the weights that training had, with or without a network.
        if (cached := hub.try_to_load_from_cache(repository, name)) is not None:
            return Path(cached) if isinstance(cached, str) else None
        return Path(hub.hf_hub_download(repository, name))
    except errors.RemoteEntryNotFoundError:
        return None
    except Exception as error:  # The hub and its HTTP client share no base class of errors.
        status = getattr(getattr(error.__cause__ or error, "response", None), "status_code", None)
        if isinstance(error, errors.HFValidationError | errors.RepositoryNotFoundError) or status in (401, 403, 404):
            raise InputError(
                f"{preset}: Hugging Face has no model of that name that you may read. Check the spelling, "
                "and for a private or gated model set HF_TOKEN."
            ) from error
        raise InputError(
            f"{preset}: Hugging Face cannot be reached, and {name} is not in its cache. Check the network and "
            "HF_HUB_OFFLINE, or download the model elsewhere and give its folder."
        ) from error


def require_file(preset: str, name: str) -> Path:
    if (path := preset_file(preset, name)) is None:
        raise InputError(f"{preset}: has no {name}. Give a complete copy of the model.")
    return path


def preset_json(preset: str, name: str) -> dict[str, Any]:
    """Returns a JSON file's contents, which are empty if the model has no such file."""
    path = preset_file(preset, name)
    try:
        return dict(json.loads(path.read_bytes())) if path else {}
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path}: damaged ({error}). Download the model again.") from error


def weights_files(name: str, weights: str) -> list[Path]:
    """Returns the files that a backbone's weights come from, whose contents may change under one name."""
    if weights != "pretrained":
        return [Path(weights)] if weights != "none" and Path(weights).is_file() else []
    if name.startswith(HUB):
        return list(filter(None, [preset_file(name, "model.safetensors")]))
    found = Path(name).iterdir() if is_preset(name) else ()
    return sorted(path for path in found if path.suffix in (".safetensors", ".h5"))
