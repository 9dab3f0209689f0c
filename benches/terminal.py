"""tfx on a terminal, and that terminal's screen."""

import os
import pty
import re
import select
import subprocess
import tempfile
import termios
import time
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Self

import pyte
from measure import TFX, environment

# The cursor is hidden, or else shown and placed.
END_OF_FRAME = re.compile(rb"\x1b\[\?25(l|h\x1b\[\d+;\d+H)")
PATIENCE = 30
# On the screen for as long as anything runs.
BUSY = "Ctrl-c cancels"


class Terminal:
    """pyte is slower than tfx. So a frame is timed as it is read, and put on the screen only when that is looked at."""

    def __init__(
        self,
        *arguments: str | Path,
        variables: Mapping[str, str] | None = None,
        binary: Path = TFX,
        screen: pyte.Screen | None = None,
    ) -> None:
        self.binary = binary
        self.controller, terminal = pty.openpty()
        self.screen, self.cache = screen or pyte.Screen(160, 50), tempfile.TemporaryDirectory()
        termios.tcsetwinsize(terminal, (self.screen.lines, self.screen.columns))
        self.stream = pyte.ByteStream(self.screen)
        # The frames that are not on the screen yet, each with the time at which it came, and the start of the next.
        self.frames, self.partial = deque[tuple[float, bytes]](), b""
        self.started = time.perf_counter()
        self.process = subprocess.Popen(
            [binary, "explore", *arguments],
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

    def has_output(self, seconds: float) -> bool:
        return bool(select.select([self.controller], [], [], seconds)[0])

    def read(self) -> bytes:
        if not self.has_output(PATIENCE):
            raise TimeoutError(self.look())
        output = os.read(self.controller, 1 << 16)
        came = time.perf_counter()
        self.partial += output
        while end := END_OF_FRAME.search(self.partial):
            self.frames.append((came, self.partial[: end.end()]))
            self.partial = self.partial[end.end() :]
        return output

    def look(self) -> str:
        """The screen after all frames so far."""
        while self.frames:
            self.stream.feed(self.frames.popleft()[1])
        return "\n".join(self.screen.display)

    def replay(self) -> Iterator[tuple[float, str]]:
        """For each frame that is not on the screen yet, the time at which it came and the screen after it."""
        while self.frames:
            came, output = self.frames.popleft()
            self.stream.feed(output)
            yield came, "\n".join(self.screen.display)

    def answer(self, text: str) -> str:
        """The whole of the REPL's answer that holds this text."""
        output = b""
        while text.encode() not in output:
            output += self.read()
        return (output + self.settle(0.5)).decode()

    def frame(self) -> float:
        """Waits for the end of a frame, and gives the time at which it came."""
        known = len(self.frames)
        while len(self.frames) == known:
            self.read()
        return self.frames[known][0]

    def until(self, text: str) -> float:
        while True:
            came = self.frame()
            if text in self.look():
                return came

    def content(self) -> float:
        """The time at which a drawing's selected box or a text's cursor first showed."""
        while True:
            if not self.frames:
                self.frame()
            self.listen(0.5)
            for came, screen in self.replay():
                if "┃" in screen or "▶" in screen:
                    return came

    def listen(self, seconds: float) -> bytes:
        """Reads until nothing has come for that long."""
        output = b""
        while self.has_output(seconds):
            output += self.read()
        return output

    def settle(self, seconds: float) -> bytes:
        """Listens, and brings the screen up to date."""
        output = self.listen(seconds)
        self.look()
        return output

    def rest(self) -> None:
        """Waits until nothing runs."""
        self.listen(0.1)
        while BUSY in self.look():
            self.frame()
            self.listen(0.1)

    def send(self, keys: str) -> float:
        """Gives the time just before they went."""
        sent = time.perf_counter()
        os.write(self.controller, keys.encode())
        return sent

    def press(self, keys: str) -> tuple[float, float]:
        """The time at which they went, and the seconds until the end of the first frame that began after that."""
        while self.has_output(0) or self.partial:
            self.read()
        sent = self.send(keys)
        return sent, self.frame() - sent

    def megabytes(self) -> float:
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1000

    def cpu_seconds(self) -> float:
        """Of tfx and its workers."""
        lists = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        processes = [str(self.process.pid), *(child for path in lists for child in path.read_text().split())]
        threads = (path for process in processes for path in Path(f"/proc/{process}/task").glob("*/schedstat"))
        return sum(int(path.read_text().split()[0]) for path in threads) / 1e9
