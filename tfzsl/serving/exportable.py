"""The classifier as users get it. `export` is added here, so that the classifier's own package knows no server."""

from pathlib import Path

from tfzsl.classifier.classifier import Classifier, Inputs, PathLike
from tfzsl.errors import InputError


class ExportableClassifier(Classifier):
    """`tfzsl.Classifier`, which `tfzsl.train` and `tfzsl.load` return."""

    def export(
        self,
        folder: PathLike,
        top_k: int = 5,
        *,
        unseen_only: bool = False,
        reject: float | None = None,
        format: str = "savedmodel",
        int8: bool = False,
        photos: Inputs = None,
        overwrite: bool = False,
    ) -> Path:
        """Writes a checked export, and returns its path.

        Args:
            format: `savedmodel` writes `folder/<next integer>` for TF Serving. `onnx` and `litert` write one file,
                which scores every class and takes no `top_k`. The other arguments below are for those two.
            int8: Whether to quantise the backbone.
            photos: Images on which to count the answers that differ from `predict`'s.
            overwrite: Whether to replace an earlier file.
        """
        # The imports are late, since the converters and TF Serving's messages are slow to load.
        if format != "savedmodel":
            from tfzsl.serving.export import portable

            return portable.export(self, Path(folder), format, unseen_only, reject, int8, photos, overwrite)
        if int8 or photos is not None:
            raise InputError("--int8 and --photos: apply to ONNX and LiteRT. Add --format onnx or --format litert.")
        from tfzsl.serving.export.saved_model import export

        return export(self, Path(folder), top_k, unseen_only, reject)


load = ExportableClassifier.load
