"""Runs an ONNX export over more photos than one machine can read, on Apache Beam. It needs onnx_predict.py beside it.

    pip install apache-beam onnxruntime pillow pillow-heif
    python beam_predict.py exports/zoo photos answers

This writes the rows of `tfzsl predict --csv`, in no fixed order, to `answers-*.csv`, and names the photos that cannot
be read in `answers-broken.txt`. Paths may be in any store that Beam reads. Other flags, such as --runner, go to Beam.
"""

import argparse
import csv
import io
from collections.abc import Iterator

import apache_beam as beam
import onnx_predict
from apache_beam.internal.cloudpickle import cloudpickle
from apache_beam.io import fileio
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions

cloudpickle.register_pickle_by_value(onnx_predict)  # Workers then need no copy of that file.


class Classify(beam.DoFn):
    def __init__(self, folder: str, top_k: int) -> None:
        self.folder, self.top_k = folder, top_k

    def setup(self) -> None:
        self.export = opened(self.folder, self.top_k)

    def process(self, path: str) -> Iterator[str | beam.pvalue.TaggedOutput]:
        content = read(path)  # If the store fails, Beam tries again.
        try:
            yield line(self.export.row(path, content))
        except onnx_predict.UNREADABLE as error:
            yield beam.pvalue.TaggedOutput("broken", f"{path}: {error}")


def opened(folder: str, top_k: int) -> onnx_predict.Export:
    return onnx_predict.Export(*(read(FileSystems.join(folder, name)) for name in ("model.onnx", "tfzsl.json")), top_k)


def read(path: str) -> bytes:
    with FileSystems.open(path) as file:
        return file.read()


def line(cells: list[str]) -> str:
    csv.writer(text := io.StringIO()).writerow(cells)
    return text.getvalue().removesuffix("\r\n")


def main() -> None:
    parser = argparse.ArgumentParser(description="Classifies photos with an ONNX export of tfzsl, on Apache Beam.")
    parser.add_argument("export", help="the folder with model.onnx and tfzsl.json")
    parser.add_argument("photos", help="a folder of photos")
    parser.add_argument("out", help="how the names of the written files begin")
    parser.add_argument("--top-k", type=int, default=5)
    options, for_beam = parser.parse_known_args()
    if FileSystems.match([f"{options.out}-*"])[0].metadata_list:
        parser.error(f"{options.out}-*: such files are there already. Choose another name.")
    header = line(opened(options.export, options.top_k).header())
    # Beam's own default downloads a runner. This one is built in, and a --runner among the flags replaces it.
    local = "--runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner"
    with beam.Pipeline(options=PipelineOptions([local, *for_beam])) as pipeline:
        answers = (
            pipeline
            | fileio.MatchFiles(FileSystems.join(options.photos, "**"), fileio.EmptyMatchTreatment.DISALLOW)
            | beam.Map(lambda found: found.path)
            | beam.Filter(lambda path, start: onnx_predict.is_photo(path[start:]), len(options.photos))
            | beam.Reshuffle()  # Without it, the worker that lists the photos would read them all.
            | beam.ParDo(Classify(options.export, options.top_k)).with_outputs("broken", main="rows")
        )
        answers.rows | "rows" >> beam.io.WriteToText(options.out, ".csv", header=header)
        answers.broken | "broken" >> beam.io.WriteToText(f"{options.out}-broken.txt", shard_name_template="")


if __name__ == "__main__":
    main()
