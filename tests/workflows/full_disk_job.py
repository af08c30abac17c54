"""Trains and exports on a real, small disk that grows after each failure. Needs a mount namespace of its own."""

import contextlib
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
import toys

from tfzsl.cli.main import main

folder = Path(sys.argv[1])
disk = folder / "disk"
disk.mkdir()
subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4k", "tmpfs", disk], check=True)
data = toys.write_table_data(folder / "data")
settings = toys.flags(toys.QUICK["ssae"] | {"hidden_units": 256, "epochs": 1})


def run(*arguments):
    with contextlib.redirect_stderr(io.StringIO()) as messages, contextlib.redirect_stdout(io.StringIO()):
        return main([*map(str, arguments), "--quiet"]), messages.getvalue()


failures, kibibytes = [], 4
for command in (
    ["train", "ssae", *data, *settings, "--out", disk / "run", "--resume"],
    ["export", disk / "run", disk / "export"],
):
    if command[0] == "export":  # Leaves it too little room, whatever training freed.
        kibibytes = shutil.disk_usage(disk).used // 1024 + 64
        subprocess.run(["mount", "-o", f"remount,size={kibibytes}k", disk], check=True)
    while (result := run(*command))[0] and kibibytes < 8000:
        failures.append([command[0], *result])
        kibibytes += int(sys.argv[2]) if command[0] == "train" else 2000
        subprocess.run(["mount", "-o", f"remount,size={kibibytes}k", disk], check=True)
run("train", "ssae", *data, *settings, "--out", folder / "roomy")
metrics = [json.loads((each / "metrics.json").read_text()) for each in (disk / "run", folder / "roomy")]
print(json.dumps({"failures": failures, "metrics": metrics, "exports": [p.name for p in (disk / "export").iterdir()]}))
