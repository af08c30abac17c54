"""The `tfzsl` command: runs one subcommand, and turns failures into a message and an exit status."""

import errno
import logging
import os
import sys
from collections.abc import Sequence

from tfzsl.cli import terminal
from tfzsl.cli.notices import hide_notices
from tfzsl.cli.parser import build_parser
from tfzsl.errors import InputError, TrainingError

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
_RESUMING = {
    "train": "Repeat the command with --resume to go on from the last checkpoint.",
    "tune": "Repeat the command with --resume to go on from the last finished trial.",
    "compare": "Repeat the command to go on from the last checkpoint.",
    "extract": "Repeat the command to go on from where it stopped.",
    "sort": "Repeat the command to go on from where it stopped.",
    "review": "Every answer is saved. Repeat the command to go on.",
}


def main(arguments: Sequence[str] | None = None) -> int:
    terminal.allow_any_text()
    hide_notices()
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    # Keras's own settings file may name another backend, and the pipelines and export need this one.
    os.environ["KERAS_BACKEND"] = "tensorflow"
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        options = build_parser(arguments).parse_args(arguments)
    except InputError as error:
        return _fail(str(error), BAD_INPUT)
    log, handler = logging.getLogger("tfzsl"), logging.StreamHandler()
    before = log.level, log.propagate
    handler.setFormatter(terminal.EscapingFormatter())
    log.addHandler(handler)
    log.setLevel(logging.WARNING if options.quiet else logging.INFO)
    log.propagate = False
    # Each fit traces its own graphs on purpose, which TensorFlow takes for a mistake.
    logging.getLogger("tensorflow").addFilter(_is_worth_showing)
    how_to_go_on = _RESUMING.get(options.command, "")
    try:
        from tfzsl.cli import classifier_commands, commands, review_command, search_command, sort_command

        homes = commands, classifier_commands, sort_command, review_command, search_command
        home = next(each for each in homes if hasattr(each, options.command))
        getattr(home, options.command)(options)
    except InputError as error:
        return _fail(str(error), BAD_INPUT)
    except TrainingError as error:
        return _fail(str(error), FAILED)
    except KeyboardInterrupt:
        print(f"\ntfzsl: interrupted. {how_to_go_on}", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        place = error.filename or getattr(options, "out", None) or "writing"
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return _fail(
                f"{place}: the disk is full. Nothing already saved is damaged. Free some space. {how_to_go_on}", FAILED
            )
        return _fail(f"{place}: {error.strerror or error}. Check the path and its permissions.", BAD_INPUT)
    finally:
        log.removeHandler(handler)
        log.setLevel(before[0])
        log.propagate = before[1]
    return 0


def _is_worth_showing(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.ERROR


def _fail(message: str, status: int) -> int:
    print(f"tfzsl: error: {terminal.escaped(message)}", file=sys.stderr)
    return status
