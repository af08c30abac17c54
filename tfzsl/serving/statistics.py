"""What a classifier keeps of its validation, and of the examples that were added later."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np

from tfzsl.errors import InputError
from tfzsl.evaluation.rejection import Evidence

QUANTILES = np.linspace(0, 1, 201)


class Arrays:
    """A dataclass of arrays that is stored as one `.npz` file. A field of None is left out."""

    def save(self, path: Path) -> None:
        np.savez(path, allow_pickle=False, **{name: value for name, value in vars(self).items() if value is not None})

    @classmethod
    def load(cls: Any, path: Path) -> Any:
        with np.load(path) as stored:
            return cls(**{each.name: stored[each.name] for each in fields(cls) if each.name in stored})


@dataclass(frozen=True, eq=False)
class Statistics(Arrays):
    """Scores are on the scale of the final network. A classifier from names alone has only the first three.

    Attributes:
        average_class: `[1, embedding]`, the mean of the embedded classes, whose score is a sample's baseline.
        shots: `[counts]`, the numbers of examples that were rehearsed, ascending.
        example_weights: `[counts, 2, 4]`, without and with a description. `example_steps` gives their meaning.
        example_evidence: `[counts, 2, quantiles]`, of the scores with which such classes won.
        evidence: `[samples, 4]`, the fields of `Evidence`.
        trained_names: The classes that had training samples.
        trained_counts: How many of each the model learnt from.
        probes: `[probes, width]`, the features of some training samples.
        probe_classes: `[probes]`, places in `trained_names`.
        optimism: How much wider a training sample's margin over the other classes is than a new sample's.
    """

    average_class: np.ndarray
    shots: np.ndarray
    example_weights: np.ndarray
    example_evidence: np.ndarray | None = None
    evidence: np.ndarray | None = None
    trained_names: np.ndarray | None = None
    trained_counts: np.ndarray | None = None
    probes: np.ndarray | None = None
    probe_classes: np.ndarray | None = None
    optimism: np.ndarray | None = None

    def validation_evidence(self) -> Evidence:
        if self.evidence is None:
            raise lacking("--reject")
        seen, described, is_seen, weights = self.evidence.T
        return Evidence(seen, described, is_seen > 0, weights)

    def learnt_from(self) -> dict[str, int]:
        if self.trained_names is None or self.trained_counts is None:
            return {}
        return dict(zip(self.trained_names.tolist(), self.trained_counts.tolist(), strict=True))

    def at_count(self, table: np.ndarray, count: int, is_described: bool) -> np.ndarray:
        """Reads `example_weights` or `example_evidence` for any number of examples."""
        # A mean's noise falls as 1 / count, so the values in between nearly follow that.
        alone, described = (
            np.array([np.interp(-1 / count, -1 / self.shots, column) for column in table[:, kind].T]) for kind in (0, 1)
        )
        # Past the most that were rehearsed, the description goes on fading.
        share = min(1.0, self.shots[-1] / count) * is_described
        return share * described + (1 - share) * alone


@dataclass(frozen=True, eq=False)
class Examples(Arrays):
    """The samples that were added after training.

    Attributes:
        names: `[examples]`, the class of each.
        features: `[examples, width]`.
        digests: uint64 `[examples]`, as `sample_digests` gives them.
        is_described: bool `[examples]`, whether its class also has a description.
    """

    names: np.ndarray
    features: np.ndarray
    digests: np.ndarray
    is_described: np.ndarray

    def take(self, positions: np.ndarray) -> Self:
        return type(self)(**{name: value[positions] for name, value in vars(self).items()})


def lacking(what: str) -> InputError:
    return InputError(f"{what}: {LACKING}")


LACKING = (
    "this classifier lacks the statistics for that, because it was made by an earlier release, with --no-validate or "
    "from names alone. To get them, train it again with this release, on labelled samples and with validation."
)
