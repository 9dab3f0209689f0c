"""tfx on a terminal, and that terminal's screen."""

import os
import pty
import re
import select
import subprocess
import tempfile
import termios
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import pyte
from measure import TFX, environment

# The cursor is hidden, or else shown and placed.
END_OF_FRAME = re.compile(rb"\x1b\[\?25(l|h\x1b\[\d+;\d+H)$")
PATIENCE = 30


class Terminal:
    def __init__(self, *arguments: str | Path, variables: Mapping[str, str] | None = None) -> None:
        self.controller, terminal = pty.openpty()
        termios.tcsetwinsize(terminal, (50, 160))
        self.screen, self.cache = pyte.Screen(160, 50), tempfile.TemporaryDirectory()
        self.stream = pyte.ByteStream(self.screen)
        self.started = time.perf_counter()
        self.process = subprocess.Popen(
            [TFX, "explore", *arguments],
            stdin=terminal,
            stdout=terminal,
            start_new_session=True,
            env=environment(self.cache.name) | dict(variables or {}),
        )
        os.close(terminal)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()
        self.cache.cleanup()
        os.close(self.controller)

    def read(self) -> bytes:
        if not select.select([self.controller], [], [], PATIENCE)[0]:
            raise TimeoutError("\n".join(self.screen.display))
        return os.read(self.controller, 1 << 16)

    def answer(self, text: str) -> str:
        """The whole of the REPL's answer that holds this text."""
        output = b""
        while text.encode() not in output:
            output += self.read()
        return (output + self.settle(0.5)).decode()

    def frame(self) -> float:
        """Waits for the end of a frame, and gives the time at which it came."""
        output = b""
        while not END_OF_FRAME.search(output[-20:]):
            output += self.read()
        came = time.perf_counter()
        self.stream.feed(output)
        return came

    def until(self, text: str) -> float:
        while True:
            came = self.frame()
            if any(text in line for line in self.screen.display):
                return came

    def settle(self, seconds: float) -> bytes:
        """Reads until nothing has come for that long."""
        output = b""
        while select.select([self.controller], [], [], seconds)[0]:
            output += os.read(self.controller, 1 << 16)
        self.stream.feed(output)
        return output

    def send(self, keys: str) -> float:
        os.write(self.controller, keys.encode())
        return time.perf_counter()

    def press(self, keys: str) -> float:
        """The seconds until the screen answers."""
        sent = time.perf_counter()
        self.send(keys)
        return self.frame() - sent

    def megabytes(self) -> float:
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1000

    def cpu_seconds(self) -> float:
        """Of tfx and its workers."""
        lists = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        processes = [str(self.process.pid), *(child for path in lists for child in path.read_text().split())]
        threads = (path for process in processes for path in Path(f"/proc/{process}/task").glob("*/schedstat"))
        return sum(int(path.read_text().split()[0]) for path in threads) / 1e9
