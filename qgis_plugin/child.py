"""Runs a child process that can be followed line by line and stopped at any moment."""

from __future__ import annotations

import contextlib
import os
import queue
import signal
import subprocess  # nosec B404
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence

_POLL_SECONDS = 0.05
_GRACE_SECONDS = 0.4  # for a cancelled child to tidy up, before it is killed


class Failure(Exception):
    """Something that the user can act on, in plain sentences."""


class Stopped(Exception):
    """The user cancelled."""


def run(
    command: Sequence[str],
    variables: Mapping[str, str],
    on_line: Callable[[str], None],
    cancelled: Callable[[], bool],
    request: Callable[[], str] = str,
) -> tuple[int, str]:
    """Run a command to its end, and return its exit code and what it wrote to stderr.

    `request` is called while the child starts. Its text goes to stdin, which then stays open: closing it asks the
    child to stop.
    """
    with tempfile.TemporaryFile() as errors:  # a second pipe could fill up and block the child
        try:
            # No shell is involved, and users' text goes to stdin or into an argument of its own.
            process = subprocess.Popen(  # nosec B603
                command,
                env=variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                start_new_session=True,
            )
        except OSError as error:
            raise Failure(f"Cannot start {command[0]}: {error.strerror}.") from None
        lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        try:
            threading.Thread(target=_exchange, args=(process, request(), lines), daemon=True).start()
            while not cancelled():
                with contextlib.suppress(queue.Empty):
                    if not (line := lines.get(timeout=_POLL_SECONDS)):
                        break
                    on_line(line.decode(errors="replace").rstrip())
            else:
                raise Stopped
            process.wait()
        finally:
            _stop(process)
        errors.seek(0)
        return process.returncode, errors.read().decode(errors="replace").strip()


def _exchange(process: subprocess.Popen[bytes], request: str, lines: queue.SimpleQueue[bytes]) -> None:
    assert process.stdin and process.stdout
    with contextlib.suppress(OSError, ValueError):  # a child that died early has said why on stderr
        process.stdin.write(request.encode())
        process.stdin.flush()
    with process.stdout:
        for line in process.stdout:
            lines.put(line)
    lines.put(b"")


def _stop(process: subprocess.Popen[bytes]) -> None:
    assert process.stdin
    with contextlib.suppress(OSError):
        process.stdin.close()
    try:
        process.wait(_GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
