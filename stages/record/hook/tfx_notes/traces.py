"""Traces the program's own run with its framework's profiler, for `--profile`.

A profiler keeps its events in memory until it is stopped, so a long run is traced in windows, each saved as it ends.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import functools
import glob
import itertools
import os
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from . import note, process_folder

# Each window is twice as long as the one before, since a kernel that runs across a cut is lost.
FIRST_WINDOW_SECONDS = 10.0
# A window also ends once the heap has grown by this much, as under a flood of tiny kernels.
WINDOW_HEAP_BYTES = 128 << 20
POLL_SECONDS = 0.2
# Past this much in files, only a new compile opens a window. Past the second, nothing does.
ENOUGH_BYTES = 32 << 20
MAX_BYTES = 256 << 20

# Stops a session, and writes its trace to a path.
Stop = Callable[[str], object]

tracers: dict[str, Tracer] = {}
file_numbers = itertools.count(1)


class HeapInfo(ctypes.Structure):
    _fields_ = (("before", ctypes.c_size_t * 7), ("in_use", ctypes.c_size_t), ("after", ctypes.c_size_t * 2))


def heap_bytes() -> int:
    """No profiler tells how much it holds. This leaves out large arrays, and is 0 where the C library is not glibc."""
    try:
        mallinfo2 = ctypes.CDLL(None).mallinfo2
    except (AttributeError, OSError, TypeError):
        return 0
    mallinfo2.restype = HeapInfo
    return int(mallinfo2().in_use)


class Tracer:
    def __init__(self, start: Callable[[], Stop]) -> None:
        self.start = start
        self.stop: Stop | None = None
        self.lock = threading.RLock()
        self.process = os.getpid()
        self.is_wanted = False
        # A framework allows one session at a time, and the program's own comes first.
        self.is_displaced = False
        self.is_closing = False
        self.deferred_signal: int | None = None
        self.saved_bytes = 0
        self.seconds = FIRST_WINDOW_SECONDS
        self.deadline = 0.0
        self.heap = 0

    def on_compile(self) -> None:
        if self.process != os.getpid():
            return
        with self.lock:
            if not self.is_wanted:
                self.is_wanted = True
                save_at_each_exit()
                threading.Thread(target=self.cut_windows, name="tfx-profile", daemon=True).start()
            self.open(MAX_BYTES)
            # What was compiled gets time to run, and what the compiler holds is no part of the trace.
            self.deadline = max(self.deadline, time.monotonic() + FIRST_WINDOW_SECONDS)
            self.heap = heap_bytes()

    def open(self, limit: int) -> None:
        if self.is_wanted and self.stop is None and not self.is_displaced and self.saved_bytes < limit:
            with contextlib.suppress(Exception):
                self.stop = self.start()
            self.deadline, self.heap = time.monotonic() + self.seconds, heap_bytes()

    def cut_windows(self) -> None:
        while True:
            time.sleep(POLL_SECONDS)
            with self.lock:
                is_over = time.monotonic() > self.deadline
                if self.stop and (is_over or heap_bytes() - self.heap > WINDOW_HEAP_BYTES):
                    self.seconds *= 2 if is_over else 1
                    self.close()
                    self.open(ENOUGH_BYTES)

    def close(self) -> None:
        self.is_closing = True
        try:
            stop, self.stop = self.stop, None
            if stop:
                self.save(stop)
        finally:
            self.is_closing = False
            number, self.deferred_signal = self.deferred_signal, None
            if number:
                os.kill(os.getpid(), number)

    def save(self, write: Stop) -> None:
        folder = os.path.join(process_folder(), "profiles")
        # tfx gives a program that it stops more time while this file is there.
        part, whole = os.path.join(folder, "saving"), os.path.join(folder, f"{next(file_numbers)}.xplane.pb")
        with contextlib.suppress(OSError):
            os.makedirs(folder, exist_ok=True)
            open(part, "wb").close()
        try:
            write(part)
            self.saved_bytes += os.path.getsize(part)
            os.replace(part, whole)
            note(event="profile")
        except Exception:  # A lost profile is no reason to end the user's program.
            with contextlib.suppress(OSError):
                os.remove(part)

    def give_way(self) -> None:
        # A child that was forked has a copy of the session and of the lock, but none of their threads.
        if self.process == os.getpid():
            with self.lock:
                self.is_displaced = True
                self.close()

    def resume(self, log_folder: str | None) -> None:
        """Takes a copy of the program's own trace, whose steps would otherwise be missing."""
        if self.process == os.getpid():
            with self.lock:
                with contextlib.suppress(OSError, ValueError):
                    if log_folder and os.path.getsize(trace := latest_trace(log_folder)) < MAX_BYTES - self.saved_bytes:
                        self.save(functools.partial(shutil.copyfile, trace))
                self.is_displaced = False
                self.open(ENOUGH_BYTES)


def latest_trace(log_folder: str) -> str:
    pattern = os.path.join(glob.escape(log_folder), "plugins", "profile", "*", "*.xplane.pb")
    return max(glob.glob(pattern), key=os.path.getmtime)


def save_all() -> None:
    for tracer in list(tracers.values()):
        tracer.give_way()


@functools.cache
def save_at_each_exit() -> None:
    """`multiprocessing` ends its workers with `os._exit` or SIGTERM, after which Python runs no handler."""
    exit_at_once = os._exit

    def save_and_exit(status: int) -> Any:
        try:
            save_all()
        finally:
            exit_at_once(status)

    def save_and_die(number: int, _: object) -> None:
        # A pool tells its workers to end and then sends SIGTERM, which can come in the middle of their save.
        for tracer in tracers.values():
            if tracer.is_closing and tracer.process == os.getpid():
                tracer.deferred_signal = number
                return
        signal.signal(number, signal.SIG_DFL)
        try:
            save_all()
        finally:
            os.kill(os.getpid(), number)

    atexit.register(save_all)
    os._exit = save_and_exit
    if threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, save_and_die)


def around(module: Any, name: str, context: Callable[..., Any]) -> None:
    """Has each call of a function take place in a context, which is given the same arguments."""
    function = getattr(module, name)

    @functools.wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        with context(*arguments, **named):
            return function(*arguments, **named)

    setattr(module, name, call)


def share_profiler(tracer: Tracer, module: Any, start: str, stop: str) -> None:
    log_folder = None

    @contextlib.contextmanager
    def starting(*arguments: Any, **named: Any) -> Iterator[None]:
        nonlocal log_folder
        tracer.give_way()
        yield
        log_folder = str(arguments[0] if arguments else named.get("log_dir", named.get("logdir")))

    @contextlib.contextmanager
    def stopping(save: bool = True) -> Iterator[None]:
        yield
        tracer.resume(log_folder if save else None)

    @contextlib.contextmanager
    def serving(*_: Any, **__: Any) -> Iterator[None]:
        """A client of the server can start a session at any time."""
        yield
        tracer.give_way()
        print("tfx: the program has started a profiler server, so --profile leaves it alone", file=sys.stderr)

    around(module, start, starting)
    around(module, stop, stopping)
    around(module, "start_server", serving)


def trace_jax(profiler: Any) -> None:
    def start() -> Stop:
        # JAX then takes traces of its own, to guide its compiler.
        if sys.modules["jax"].config.jax_enable_pgle:
            raise RuntimeError
        options = profiler.ProfileOptions()
        options.python_tracer_level, options.host_tracer_level = 0, 1
        session = profiler._profiler.ProfilerSession(options)

        def stop(path: str) -> None:
            trace = session.stop()
            with open(path, "wb") as file:
                file.write(trace)

        return stop

    tracers["jax"] = Tracer(start)
    share_profiler(tracers["jax"], profiler, "start_trace", "stop_trace")


def trace_tensorflow(profiler: Any) -> None:
    def start() -> Stop:
        log_folder = os.path.join(process_folder(), "profiles", "log")
        session = profiler._pywrap_profiler.ProfilerSession()
        session.start(log_folder, {})

        def stop(path: str) -> None:
            try:
                session.export_to_tb()
                os.replace(latest_trace(log_folder), path)
            finally:
                shutil.rmtree(log_folder, ignore_errors=True)

        return stop

    tracers["tensorflow"] = Tracer(start)
    share_profiler(tracers["tensorflow"], profiler, "start", "stop")


def trace_loaded_functions(deserialization: Any) -> None:
    """A SavedModel's functions are compiled with no tracing in Python."""

    @contextlib.contextmanager
    def loading(*_: Any, **__: Any) -> Iterator[None]:
        yield
        on_compile("tensorflow")

    around(deserialization, "load_function_def_library", loading)


def on_compile(framework: str) -> None:
    """Only a framework that uses XLA is traced. Keras loads both, and a GPU takes only one profiler."""
    if framework in tracers:
        tracers[framework].on_compile()
