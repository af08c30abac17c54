import os
import subprocess
import sys
from pathlib import Path

import pytest

UNSET = {name: value for name, value in os.environ.items() if name != "TF_CPP_MIN_LOG_LEVEL"}
NOTICE, FATAL = "I0000 00:00:1.5 7 port.cc:153] a notice\n", "F0000 00:00:1.5 7 guard.cc:43] this CPU lacks AVX\n"


def test_bad_input_found_after_tensorflow_loads_gets_one_line(tmp_path):
    (tmp_path / "rows.csv").write_text("1,2\n")
    run = Path(__file__).parents[1] / "released" / "format-1" / "eszsl"
    command = [sys.executable, "-m", "tfzsl", "predict", run, tmp_path / "rows.csv"]
    # TensorFlow announces oneDNN, which is its default on newer processors.
    settings = {"TF_ENABLE_ONEDNN_OPTS": "1", "TF_CPP_MIN_LOG_LEVEL": "2"}
    result = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert result.returncode == 2
    assert result.stderr.startswith("tfzsl: error: ") and result.stderr.count("\n") == 1


@pytest.mark.parametrize(("chosen", "shown"), [({}, FATAL), ({"TF_CPP_MIN_LOG_LEVEL": "0"}, NOTICE + FATAL)])
def test_an_import_that_dies_still_says_why(chosen, shown, tmp_path):
    (tmp_path / "tensorflow.py").write_text(f"import os; os.write(2, {(NOTICE + FATAL).encode()}); os._exit(1)")
    command = [sys.executable, "-c", "from tfzsl.cli.notices import hide_notices; hide_notices(); import tensorflow"]
    assert subprocess.run(command, env=UNSET | chosen, cwd=tmp_path, capture_output=True, text=True).stderr == shown
