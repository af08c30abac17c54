"""What the fits of one run share: where they write, and where they run."""

from dataclasses import dataclass, field
from pathlib import Path

from tfzsl.run_layout import CHECKPOINTS, LOGS
from tfzsl.training.distribution import Cluster
from tfzsl.training.own_parts import OwnParts


@dataclass(frozen=True)
class Workspace:
    """The surroundings of a run.

    Attributes:
        folder: The run folder, or None to keep nothing.
        resume: Whether to continue from its checkpoints.
        checkpoint_seconds: The time between checkpoints.
        cluster: The devices.
        own: The user's Keras objects.
        trial_logs: Where a search's trial, which has no run folder, logs its curves.
    """

    folder: Path | None = None
    resume: bool = False
    checkpoint_seconds: float = 30.0
    cluster: Cluster = field(default_factory=lambda: Cluster("single"))
    own: OwnParts = field(default_factory=OwnParts)
    trial_logs: Path | None = None

    def checkpoint_to_read(self, fit: str) -> Path | None:
        path = self.folder and self.folder / CHECKPOINTS / f"{fit}.npz"
        return path if path and self.resume and path.exists() else None

    def checkpoint_to_write(self, fit: str) -> Path | None:
        return self.folder / CHECKPOINTS / f"{fit}.npz" if self.folder and self.cluster.is_chief else None

    def logs(self, fit: str = "") -> Path | None:
        logs = self.folder / LOGS if self.folder else self.trial_logs
        return logs / fit if logs and self.cluster.is_chief else None
