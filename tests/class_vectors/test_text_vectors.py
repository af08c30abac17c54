import gzip
import json
import struct
from dataclasses import replace

import numpy as np
import pytest

from tfzsl.class_vectors.class_tables import classes_from_texts, read_class_table, read_new_classes
from tfzsl.class_vectors.sentences import DEFAULT_ENCODER, embed_sentences, encoder_digest
from tfzsl.errors import InputError

# The bytes of 8.625 include a newline, and those of 10.0 a space.
WORDS = {"Blue": (8.625, 9), "blue": (1, 10), "whale": (3, 4), "Laysan": (5, 6), "zèbre": (7, 8)}
GLOVE = "".join(f"{word} {x} {y}\n" for word, (x, y) in WORDS.items()).encode()
BINARY_ENTRIES = [word.encode() + b" " + struct.pack("<2f", *vector) for word, vector in WORDS.items()]
NAMES = "name\nBlue_Whale\n002.Laysan_Albatross\nzèbre\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", GLOVE),
        ("windows.txt", b"\xef\xbb\xbf" + GLOVE.replace(b"\n", b" \r\n")),
        ("spaces.txt", GLOVE.replace(b"whale", b"whale @ sea 0 0\nwhale")),
        ("word2vec.vec", b"5 2\n" + GLOVE),
        ("gensim.bin", b"5 2\n" + b"".join(BINARY_ENTRIES)),
        ("google.bin.gz", gzip.compress(b"5 2\n" + b"\n".join(BINARY_ENTRIES), mtime=0)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_words_are_averaged_and_missing_ones_reported(write, caplog, name, content):
    table = read_class_table(write("classes.csv", NAMES), word_vectors=write(name, content))
    assert table.vectors.tolist() == [[2, 7], [5, 6], [7, 8]]
    assert "albatross" in caplog.text


def test_binary_entries_that_straddle_chunks(write):
    vectors = np.random.default_rng(0).normal(size=(3000, 300)).astype("<f4")
    content = b"3000 300\n" + b"".join(b"w%d %s\n" % (i, vector.tobytes()) for i, vector in enumerate(vectors))
    names = write("classes.csv", "name\n" + "".join(f"w{i}\n" for i in range(3000)))
    np.testing.assert_array_equal(read_class_table(names, word_vectors=write("v.bin", content)).vectors, vectors)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GLOVE.replace(b"Laysan", b"Hawaii"), "no word of the class names '002.Laysan_Albatross'"),
        (GLOVE.replace(b"3 4", b"3"), "entry 3: 'whale' lacks its 2 finite numbers"),
        (GLOVE.replace(b"3 4", b"3 nan"), "'whale' lacks its 2 finite"),
        (b"9 2\n" + GLOVE, "ends after 5 of the 9 words"),
        (b"5 2\n" + b"".join(BINARY_ENTRIES)[:-1], "ends after 4 of the 5 words"),
        (b"PK\x03\x04", "neither a word with its numbers"),
    ],
)
def test_bad_word_vectors_are_named(write, content, message):
    with pytest.raises(InputError, match=f"vectors.txt.*{message}"):
        read_class_table(write("classes.csv", NAMES), word_vectors=write("vectors.txt", content))


def test_new_classes_use_the_same_word_vectors_even_when_moved(write, tmp_path):
    vectors, new = write("glove.txt", GLOVE), write("new.csv", "name\nwhale\n")
    like = read_class_table(write("classes.csv", NAMES), word_vectors=vectors)
    assert read_new_classes(new, like).vectors.tolist() == [[3, 4]]
    moved = vectors.rename(tmp_path / "moved.txt")
    with pytest.raises(InputError, match="new place with --word-vectors"):
        read_new_classes(new, like)
    assert read_new_classes(new, like, word_vectors=moved).vectors.tolist() == [[3, 4]]


def test_changed_word_vectors_are_refused_unless_no_digest_was_stored(write):
    vectors, new = write("glove.txt", GLOVE), write("new.csv", "name\nwhale\n")
    like = read_class_table(write("classes.csv", NAMES), word_vectors=vectors)
    vectors.write_bytes(GLOVE.replace(b"3 4", b"4 3"))
    for read in (lambda: read_new_classes(new, like), lambda: classes_from_texts({"orca": "whale"}, like)):
        with pytest.raises(InputError, match="glove.txt: has changed"):
            read()
    older = replace(like, encoder={"kind": "words", "source": str(vectors)})
    assert read_new_classes(new, older).vectors.tolist() == [[4, 3]]


def test_a_joined_name_is_one_word_if_the_file_has_it(write):
    vectors = write("w.txt", "you 1\ntube 3\nyoutube 7\nred 2\nfox 4\n")
    assert read_class_table(write("c.txt", "YouTube\nRedFox\n"), word_vectors=vectors).vectors.tolist() == [[7], [3]]


def test_a_sentence_encoder_is_known_by_its_files_and_not_its_place(write, tmp_path, monkeypatch):
    monkeypatch.setattr("tfzsl.class_vectors.texts.embed_sentences", lambda texts, _: np.ones((len(texts), 2), "f"))
    for folder in ("a", "b"):
        write(f"{folder}/tokenizer.json", "{}")
        write(f"{folder}/onnx/model.onnx", "weights")
    table = write("classes.csv", "name,description\ncat,soft\n")
    like = read_class_table(table, text_encoder=tmp_path / "a")
    assert read_new_classes(table, like, text_encoder=tmp_path / "b").encoder["digest"] == like.encoder["digest"]
    write("b/sentence_bert_config.json", '{"max_seq_length": 3}')
    assert encoder_digest(str(tmp_path / "b")) != like.encoder["digest"]
    write("a/onnx/model.onnx", "other weights")
    with pytest.raises(InputError, match="has changed .*--text-encoder"):
        read_new_classes(table, like)


# The first four numbers from sentence-transformers 6.3.0 on PyTorch. The last text is cut at 256 tokens.
REFERENCE = {
    "A small bird with a red crown and black wings.": [0.08305, 0.08108, -0.07335, 0.07505],
    "Zèbre: a STRIPED horse": [-0.05950, 0.10582, -0.01281, 0.03463],
    "wing " * 150 + "beak " * 200: [0.04618, -0.03819, 0.05003, -0.03124],
}


@pytest.fixture(scope="module")
def model_files():
    hub = pytest.importorskip("huggingface_hub")
    try:
        return {
            name: hub.hf_hub_download(repository, name)
            for repository, name in (
                (DEFAULT_ENCODER, "tokenizer.json"),
                ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
            )
        }
    except Exception as error:
        pytest.skip(f"the sentence encoder cannot be fetched: {error}")


def test_descriptions_match_the_reference_implementation(model_files, write):
    rows = "".join(f"class {i},{text},checked\n" for i, text in enumerate(REFERENCE))
    table = read_class_table(write("classes.csv", "name,description,remarks\n" + rows))
    np.testing.assert_allclose(table.vectors[:, :4], list(REFERENCE.values()), atol=2e-5)
    new = read_new_classes(write("new.csv", "name,Description\nzebra,Zèbre: a STRIPED horse\n"), table)
    np.testing.assert_allclose(new.vectors[0], table.vectors[1], atol=1e-5)


def test_a_local_folder_sets_the_length_and_modules(model_files, write, tmp_path):
    with pytest.raises(InputError, match="has no tokenizer.json"):
        embed_sentences(["red"], str(tmp_path))
    (tmp_path / "onnx").mkdir()
    for name, path in model_files.items():
        (tmp_path / name).symlink_to(path)
    write("sentence_bert_config.json", '{"max_seq_length": 3}')
    by_mean = embed_sentences(["red bird", "red fish"], str(tmp_path))
    np.testing.assert_allclose(by_mean[0], by_mean[1], atol=1e-5)
    write("modules.json", json.dumps([{"type": "sentence_transformers.models.Pooling", "path": "pool"}]))
    write("pool/config.json", '{"pooling_mode_max_tokens": true, "pooling_mode_mean_tokens": false}')
    assert (embed_sentences(["red bird"], str(tmp_path))[0] > by_mean[0]).all()
    write("modules.json", json.dumps([{"type": "sentence_transformers.models.Dense", "path": "dense"}]))
    with pytest.raises(InputError, match="Dense module is not supported"):
        embed_sentences(["red"], str(tmp_path))
