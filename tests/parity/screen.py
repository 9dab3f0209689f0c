"""tfx's terminal UI at 80x24, and what it shows."""

import os
import pty
import select
import subprocess
import termios
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyte

PATIENCE = 120


class Screen:
    def __init__(self, controller: int) -> None:
        self.controller, self.cells = controller, pyte.Screen(80, 24)
        self.stream = pyte.ByteStream(self.cells)

    def send(self, keys: str) -> None:
        os.write(self.controller, keys.encode())

    def frames(self) -> Iterator[str]:
        """The screen after each frame, which ends by hiding the cursor."""
        while True:
            assert select.select([self.controller], [], [], PATIENCE)[0], "\n".join(self.cells.display)
            frame = b""
            while not frame.endswith(b"\x1b[?25l") and select.select([self.controller], [], [], 0.1)[0]:
                frame += os.read(self.controller, 1)
            self.stream.feed(frame)
            yield "\n".join(self.cells.display)

    def sees(self, *texts: str) -> str:
        return next(frame for frame in self.frames() if all(text in frame for text in texts))


@contextmanager
def started(command: Sequence[str | Path]) -> Iterator[Screen]:
    controller, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, start_new_session=True) as process:
        try:
            yield Screen(controller)
        finally:
            process.terminate()
