"""XLA's flags. Scripts often assign XLA_FLAGS or give it a default, so `os.environ` holds only the user's own.

Those of the recording are added on the way to the C library, where XLA reads them.
"""

from __future__ import annotations

import os
import sys

from . import RECORDING, process_folder

TYPE_CHECKING = False  # Importing `typing` would slow each start.
if TYPE_CHECKING:
    from typing import Any

NAME = "XLA_FLAGS"
DUMP_FLAGS = os.environ.get("TFX_RECORDING_FLAGS", "")
putenv, unsetenv = os.putenv, os.unsetenv


def users_flags(flags: str) -> str:
    head, found, tail = flags.partition(f'{DUMP_FLAGS} --xla_dump_to="')
    return (head + tail.partition('" --xla_dump_include_timestamp=')[2].partition(" ")[2]).strip() if found else flags


def with_dump_flags(flags: str, is_shared: bool = False) -> str:
    """A child may not load this hook. It then dumps into the folder that all such processes share."""
    flags = users_flags(flags)
    if not flags.lstrip().startswith("-") and os.path.isfile(flags):
        with open(flags, encoding="utf-8") as file:
            flags = file.read()
    folder = os.path.join(RECORDING, "dump") if is_shared else process_folder()
    folder = folder.replace("\\", "\\\\").replace('"', '\\"')
    timestamp = "true" if is_shared else "false"
    return f'{flags} {DUMP_FLAGS} --xla_dump_to="{folder}" --xla_dump_include_timestamp={timestamp}'.lstrip()


def pass_on(is_shared: bool = False) -> None:
    putenv(NAME, with_dump_flags(os.environ.get(NAME, ""), is_shared))


def keep_dump_flags() -> None:
    def put(name: Any, value: Any) -> None:
        if os.fsdecode(name) != NAME:
            return putenv(name, value)
        flags = os.fsdecode(value)
        if "--xla_dump_to" in users_flags(flags) and "--xla_dump_to" not in os.environ.get(NAME, ""):
            print("tfx: XLA has only one dump folder, so it dumps into the recording and not yours", file=sys.stderr)
        putenv(name, with_dump_flags(flags))

    def unset(name: Any) -> None:
        put(name, "") if os.fsdecode(name) == NAME else unsetenv(name)

    os.putenv, os.unsetenv = put, unset
    os.environ[NAME] = users_flags(os.environ.get(NAME, ""))
    if not os.environ[NAME]:
        del os.environ[NAME]
    os.register_at_fork(after_in_child=pass_on)


def give_children_the_flags(subprocess: Any) -> None:
    import functools

    start = subprocess.Popen.__init__

    @functools.wraps(start)
    def start_with_flags(*arguments: Any, **named: Any) -> None:
        if named.get("env") is not None and "TFX_RECORDING" in named["env"]:
            named["env"] = {**named["env"], NAME: with_dump_flags(named["env"].get(NAME, ""), is_shared=True)}
        pass_on(is_shared=True)
        try:
            start(*arguments, **named)
        finally:
            pass_on()

    subprocess.Popen.__init__ = start_with_flags
