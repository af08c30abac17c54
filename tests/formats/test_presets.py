from types import SimpleNamespace

import huggingface_hub
import pytest
from huggingface_hub import errors

import tfzsl
from tfzsl.backbones.building import build_backbone
from tfzsl.class_vectors.sentences import embed_sentences


class Refused(Exception):
    response = SimpleNamespace(status_code=404)


@pytest.mark.parametrize(
    ("error", "message"),
    [(errors.LocalEntryNotFoundError("offline"), "cannot be reached"), (Refused(), "no model of that name")],
)
def test_a_missing_network_and_a_wrong_name_are_told_apart(error, message, monkeypatch):
    def failing(*_, **__):
        raise error

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", failing)
    for use in (
        lambda: build_backbone("hf://some/model", "pretrained", 32),
        lambda: embed_sentences(["a"], "some/model"),
    ):
        with pytest.raises(tfzsl.InputError, match=message):
            use()


def test_an_unsupported_architecture_is_named(write):
    folder = str(write("model/config.json", '{"model_type": "whisper"}').parent)
    with pytest.raises(tfzsl.InputError, match=r"architecture \(whisper\) is not supported"):
        build_backbone(folder, "pretrained", 32)
    with pytest.raises(tfzsl.InputError, match="not supported as a sentence encoder"):
        embed_sentences(["a"], folder)
