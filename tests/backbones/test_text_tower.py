import numpy as np
import pytest
from tiny_siglip import WIDTH

import tfzsl
from tfzsl.backbones import text_tower
from tfzsl.backbones.image_text import siglip


def test_a_phrase_gets_the_same_vector_in_any_company_from_one_tower(tiny_preset, monkeypatch):
    tower, phrases = text_tower.describe_tower(tiny_preset, "{}", WIDTH), [f"dog {number}" for number in range(20)]
    together = text_tower.phrase_vectors(phrases, tower)
    monkeypatch.setattr(siglip, "text_embedder", None)
    np.testing.assert_allclose(text_tower.phrase_vectors(phrases[17:18], tower), together[17:18], atol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(together, axis=1), 1, atol=1e-5)
    assert len(np.unique(together.round(4), axis=0)) == 20


def test_a_phrase_is_refused_without_a_text_tower():
    with pytest.raises(tfzsl.InputError, match="no text tower. Search with --like"):
        text_tower.phrase_vectors(["a dog"], None)
