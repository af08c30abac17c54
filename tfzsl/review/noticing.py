"""What a heap itself tells the log: where photos are now, and which labels they came with."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from tfzsl.review.answers.log import Entry, key_of
from tfzsl.review.answers.standing import Standing
from tfzsl.review.heap import Heap
from tfzsl.review.learning import Learner
from tfzsl.review.teaching import labels_of


def noticed(heap: Heap, standing: Standing, by_folder: Mapping[Path, str], learner: Learner) -> list[Entry]:
    """A label that the classifier had goes before a folder's name, and a person's answer here before both."""
    path_of = {key: str(path) for key, path in zip(heap.keys, heap.paths, strict=True)}
    taken, base = set(path_of.values()), learner.base
    examples = {f"{digest:016x}": names for digest, names in base.of_no_class.items()} | labels_of(base)
    seen, folder, example = Entry("seen"), Entry("label", "folder"), Entry("label", "example")
    of_no_class = defaultdict[tuple[str, ...], dict[str, str | None]](dict)
    for key, last in standing.paths.items():
        if (path := path_of.get(key, None if last in taken else last)) != last:
            seen.paths[key] = path
    for (key, path), place in zip(path_of.items(), heap.paths, strict=True):
        # The review's own classifier has the log's labels as examples, and those are no news.
        had = None if learner.is_own and key in standing.mentioned else examples.get(key)
        if had and key in standing.from_examples and had == standing.given[key]:
            continue
        if isinstance(had, str):
            example.paths[key], example.labels[key] = path, had
        elif had:
            of_no_class[had][key] = path
        elif key not in standing.from_examples and by_folder.get(place) != standing.given.get(key):
            folder.paths[key], folder.labels[key] = path, by_folder.get(place)
    unknown = [Entry("none", "example", paths, classes=list(names)) for names, paths in of_no_class.items()]
    return [entry for entry in (seen, folder, example, *unknown) if entry.paths]


def gone(heap: Heap, standing: Standing) -> list[Entry]:
    """Finds the labelled photos outside the heap whose paths hold other photos now."""
    outside = {key: path for key in standing.labels.keys() - heap.places.keys() if (path := standing.paths[key])}
    replaced = sorted(key for key, path in outside.items() if key_of(path) not in (None, key))
    return [Entry("seen", paths=dict.fromkeys(replaced))] if replaced else []
