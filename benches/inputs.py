"""The large inputs, each made once and kept beside the build."""

import os
import re
import subprocess
from pathlib import Path

from measure import MODELS, PEERS, TFX, run


def graph(kind: str, size: int, suffix: str = ".pb") -> Path:
    """One that `peers.py` writes."""
    path = MODELS / f"{kind}_{size}{suffix}"
    if not path.exists():
        subprocess.run([*PEERS, kind, path], check=True, stderr=subprocess.DEVNULL)
    return path


def repeated_hlo(copies: int) -> Path:
    """The computations of ResNet-50's optimized HLO, many times over under other names."""
    source, path = MODELS / "resnet50.hlo", MODELS / f"resnet50_x{copies}.hlo"
    if path.exists():
        return path
    run([TFX, "ir", MODELS / "resnet50", "--stage", "optimized_hlo", "-o", source], str(MODELS / "cache"))
    text = source.read_text()
    start = text.index("\n%")
    body = text[start:].replace("\nENTRY ", "\n")
    more = (re.sub(r"%([\w.-]+)", rf"%c{copy}_\1", body) for copy in range(copies - 1))
    path.write_text(text[:start] + "".join(more) + text[start:])
    return path


def dump(modules: int) -> Path:
    """Each module has 50 files of ResNet-50's HLO, as hard links."""
    text, folder = repeated_hlo(1), MODELS / f"dump_{modules}"
    passes = [f"{step:04}.pipeline.after_pass{step}.before_pass{step + 1}" for step in range(48)]
    if not folder.exists():
        folder.mkdir()
        for module in range(modules):
            for stage in ["before_optimizations", "cpu_after_optimizations", *passes]:
                os.link(text, folder / f"module_{module:04}.jit_f{module % 25}.{stage}.txt")
    return folder
