"""Learns and saves while the page goes on taking answers."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tfzsl.errors import InputError, TrainingError
from tfzsl.progress import log
from tfzsl.review.session import Review

_QUIET_SECONDS = 3.0


@contextmanager
def keeping_up(review: Review, save: Callable[[], None]) -> Iterator[Callable[[], None]]:
    """Yields a function to call after each change. Saving waits for a pause in the answers, or for the end."""
    changed, ended = threading.Event(), threading.Event()

    def work() -> None:
        while changed.wait() and not ended.is_set():
            changed.clear()
            try:
                while review.is_learning and not ended.is_set():
                    review.learn_more()
                if not changed.wait(_QUIET_SECONDS):
                    save()
                    review.problem = ""
            except (InputError, TrainingError, OSError) as error:
                review.problem = f"The answers are kept, but the classifier is not up to date: {error}"
                log.warning("%s", review.problem)
                ended.wait(_QUIET_SECONDS)

    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    try:
        yield changed.set
    finally:
        ended.set()
        while worker.is_alive():
            changed.set()
            worker.join(0.1)
    review.learn_answers()
    save()
