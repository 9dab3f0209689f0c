"""Writes the sample `recording`, of recur.py. Needs a `tfx` on the PATH, and the JAX of tests/requirements.txt."""

import os
import shutil
import subprocess
from pathlib import Path

SAMPLES = Path(__file__).resolve().parent
KEPT = (".json", ".jsonl", ".py", ".mlir", ".hlo.pb", "optimizations.txt", "assignment.txt", "live-range.txt")

if __name__ == "__main__":
    folder = SAMPLES / "recording"
    shutil.rmtree(folder, ignore_errors=True)
    # Source lines are to name the file, and not the folders around it.
    environment = os.environ | {"JAX_HLO_SOURCE_FILE_CANONICALIZATION_REGEX": ".*/"}
    subprocess.run(
        ["tfx", "record", "-o", folder, "--", "python", "recur.py"], cwd=SAMPLES, env=environment, check=True
    )
    for file in [file for file in folder.rglob("*") if file.is_file()]:
        if not file.name.endswith(KEPT):
            file.unlink()
        elif file.suffix == ".jsonl":
            file.write_text(file.read_text().replace(f"{SAMPLES}/", ""))
