"""The classifier as users get it. `export` is added here, so that the classifier's own package knows no server."""

from pathlib import Path

from tfzsl.classifier.classifier import Classifier, PathLike


class ExportableClassifier(Classifier):
    """`tfzsl.Classifier`, which `tfzsl.train` and `tfzsl.load` return."""

    def export(
        self, folder: PathLike, top_k: int = 5, *, unseen_only: bool = False, reject: float | None = None
    ) -> Path:
        """Writes a checked SavedModel to `folder/<next integer>` for TF Serving, and returns that path."""
        from tfzsl.serving.export.saved_model import export  # Late, since TF Serving's messages are slow to import.

        return export(self, Path(folder), top_k, unseen_only, reject)


load = ExportableClassifier.load
