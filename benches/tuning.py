"""Checks that `tfx tune` finds a flag that slows the baseline, and names no winner among equal settings.

python benches/tuning.py PATH_OF_TFX
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

# Without LLVM's optimizations, this loop has no vector instructions.
PROGRAM = """func.func @main(%x: tensor<16384xf32>) -> tensor<16384xf32> {
  %a = stablehlo.multiply %x, %x : tensor<16384xf32>
  %b = stablehlo.add %a, %x : tensor<16384xf32>
  %c = stablehlo.tanh %b : tensor<16384xf32>
  return %c : tensor<16384xf32>
}"""
SLOWING = "--xla_backend_optimization_level=0"
# Only a GPU's compiler reads this flag.
EQUAL = [f"--try=--xla_gpu_autotune_level={level}" for level in range(2)]
TRIES = 10


def tune(tfx: str, program: Path, *options: str) -> Any:
    return json.loads(subprocess.check_output([tfx, "tune", program, "--json", *options]))


def main(tfx: str) -> int:
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "program.mlir"
        program.write_text(PROGRAM)
        slowed = tune(tfx, program, "--rounds=2", f"--xla-flags={SLOWING}")
        is_found = slowed["best"] is not None and SLOWING not in slowed["best"]["flags"]
        print(f"slowed baseline: {'found' if is_found else 'NOT FOUND'}, {slowed['contest']}", flush=True)
        equal = [tune(tfx, program, "--only", "--rounds=2", *EQUAL) for _ in range(TRIES)]
    leaders, winners = (sum(report[field] is not None for report in equal) for field in ("contest", "best"))
    print(f"equal settings: {leaders} leaders and {winners} winners in {TRIES} tries")
    print(f"{time.monotonic() - start:.0f} s")
    return 0 if is_found and not winners else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
