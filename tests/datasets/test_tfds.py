import io
from pathlib import Path

import pytest
from PIL import Image

from tfzsl.datasets.loading import load_dataset
from tfzsl.errors import InputError

CLASSES = ("cat", "dog", "fox")


def encoded_image(file_name):
    encoded = io.BytesIO()
    Image.new("RGB", (4, 4), tuple(file_name.encode()[2:5])).save(encoded, "PNG")
    return encoded.getvalue()


@pytest.fixture
def prepared(tmp_path, monkeypatch):
    """A real builder with the features of `caltech_birds2011`, whose label names are only numbers."""
    import tensorflow_datasets as tfds

    class TfzslPets(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            features = {
                "image": tfds.features.Image(),
                "image/filename": tfds.features.Text(),
                "label": tfds.features.ClassLabel(num_classes=3),
                "bbox": tfds.features.BBoxFeature(),
            }
            return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

        def _split_generators(self, dl_manager):
            return {"train": self._generate_examples(1), "test": self._generate_examples(2)}

        def _generate_examples(self, number):
            for label, name in enumerate(f"{name}/{number}.jpg" for name in CLASSES):
                image, box = io.BytesIO(encoded_image(name)), tfds.features.BBox(0.0, 0.0, 1.0, 1.0)
                yield name, {"image": image, "image/filename": f"images/{name}", "label": label, "bbox": box}

    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    return tmp_path / "tfds"


def test_records_are_unpacked_once_and_joined_by_name(prepared, benchmark, write, capsys):
    dataset = load_dataset("tfds:tfzsl_pets", splits=benchmark())
    expected = [encoded_image(f"{name}/{number}.jpg") for name in ("dog", "cat", "fox") for number in (1, 2)]
    assert [Path(path).read_bytes() for path in dataset.images] == expected
    assert dataset.split.test_unseen.tolist() == [4, 5]
    assert capsys.readouterr().out == ""

    records = list(prepared.rglob("*.tfrecord*"))
    assert len(records) == 2
    for path in records:
        path.write_bytes(b"cut")
    assert load_dataset(**dataset.source).images == dataset.images
    table = write("classes.csv", "name,size\nFox,3\ndog,2\ncat,1\n")
    by_table = load_dataset("tfds:tfzsl_pets", classes=table, unseen=["dog"])
    assert by_table.labels.tolist() == [2, 2, 1, 1, 0, 0]
    assert [by_table.images[i] for i in by_table.split.test_unseen] == list(dataset.images[:2])

    (prepared / "tfzsl_pets/1.0.0/dataset_info.json").touch()
    with pytest.raises(InputError, match="records are missing or damaged"):
        load_dataset(**dataset.source)
    with pytest.raises(InputError, match="no such dataset. Did you mean 'oxford_flowers102'"):
        load_dataset("tfds:oxford_flower102", classes=table)


def test_class_vectors_are_asked_for_before_any_download():
    with pytest.raises(InputError, match="Pass --splits, --classes"):
        load_dataset("tfds:anything")
