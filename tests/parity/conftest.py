"""Needs a built tfx (TFX names it, else the debug build), Graphviz, and tests/requirements.txt."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# Every program that a test starts has these too.
os.environ["JAX_PLATFORMS"] = "cpu"
for name in ["TFX_ENGINE", "TFX_PYTHON", "XLA_FLAGS", "TF_XLA_FLAGS"]:
    os.environ.pop(name, None)


@pytest.fixture(scope="session")
def models():
    """Finds a sample, or a Keras model, which is made once and kept beside the build."""
    large = ROOT / "target/models"

    def find(name):
        if (ROOT / "samples" / name).exists():
            return ROOT / "samples" / name
        if not (large / "resnet50_frozen.pb").exists():
            subprocess.run([sys.executable, ROOT / "samples/make.py", "--large", large], check=True)
        return large / name

    return find


@pytest.fixture(scope="session")
def binary(tmp_path_factory):
    """The engine is this Python's own TensorFlow, so that both sides have the same XLA."""
    home = tmp_path_factory.mktemp("home")
    os.environ.update(VIRTUAL_ENV=sys.prefix, TFX_CACHE_DIR=str(home / "cache"), XDG_STATE_HOME=str(home))
    os.environ.update(TFX_ENGINE_DIR=str(home / "engines"), TFX_SETTINGS=str(home / "settings.toml"))
    return os.environ.get("TFX", ROOT / "target/debug/tfx")


@pytest.fixture(scope="session")
def tfx(binary):
    return lambda *arguments: subprocess.run([binary, *arguments], check=True, stdout=subprocess.PIPE).stdout


@pytest.fixture
def shared_engines(tfx, monkeypatch):
    """The Rust tests' engines, so that they are fetched once. tfx installs the others when it needs them."""
    monkeypatch.setenv("TFX_ENGINE_DIR", str(ROOT / "target/tmp/engines"))
    tfx("engine", "install", "cuda")
