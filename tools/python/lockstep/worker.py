"""A forked process for a kernel's calls, so that a crash or a hang is only a finding."""

import contextlib
import ctypes
import faulthandler
import multiprocessing
import os
import pickle
import resource
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

# These hold threads or a device, which a forked process lacks.
UNFORKABLE = ("jax", "mlx", "tensorflow", "cupy", "pyopencl", "pycuda", "wgpu", "onnxruntime",
              "openvino", "taichi")
PR_SET_PDEATHSIG = 1
OMP_PAUSE_HARD = 2


class Died(Exception):
    """The call ended its process, or never returned."""


def can_fork() -> bool:
    torch = sys.modules.get("torch")
    if torch and any(getattr(torch, device).is_initialized() for device in ("cuda", "xpu")):
        return False
    return not any(name in sys.modules for name in UNFORKABLE)


def _end_openmp_threads() -> None:
    """GNU's OpenMP would wait in the child for threads that only the parent has."""
    mapped = {line.split(maxsplit=5)[-1]
              for line in Path("/proc/self/maps").read_text().splitlines()}
    for library in (path for path in mapped if "/libgomp" in path):
        with contextlib.suppress(OSError, AttributeError):
            ctypes.CDLL(library).omp_pause_resource_all(OMP_PAUSE_HARD)


class Worker:
    """Calls `function` in a child, which starts with the first call, and again after it dies."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.pid = 0

    def _start(self) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        self.stack = tempfile.TemporaryFile()
        _end_openmp_threads()
        sys.stdout.flush()
        sys.stderr.flush()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            self.pid = os.fork()
        if self.pid == 0:
            self.connection.close()
            self._serve(theirs)
        theirs.close()

    def _serve(self, connection: Any) -> None:
        status = 1
        try:
            ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            faulthandler.enable(self.stack, all_threads=False)
            faulthandler.register(signal.SIGUSR1, self.stack, all_threads=False)
            while True:
                arguments = connection.recv()
                try:
                    reply = pickle.dumps((self.function(*arguments), None))
                except Exception as error:
                    reply = pickle.dumps((None, error))
                sys.stdout.flush()
                sys.stderr.flush()
                connection.send_bytes(reply)
        except SystemExit as ending:
            status = ending.code if isinstance(ending.code, int) else 1
        except BaseException as error:
            if not isinstance(error, EOFError):
                traceback.print_exc()
        finally:
            os._exit(status)

    def _runs_a_program(self) -> bool:
        """Whether it waits for a child of its own, such as a compiler."""
        with contextlib.suppress(OSError):
            return any(file.read_text()
                       for file in Path(f"/proc/{self.pid}/task").glob("*/children"))
        return False

    def _place(self) -> str:
        self.stack.seek(0)
        lines = self.stack.read().decode(errors="replace").splitlines()
        return next((f"\n{line}" for line in lines if line.startswith("  File")), "")

    def __call__(self, seconds: float, *arguments: Any) -> Any:
        """Raises Died. While the call runs other programs, it gets up to ten times as long."""
        if not self.pid:
            self._start()
        self.connection.send(arguments)
        waited, start = 0.0, time.monotonic()
        while not self.connection.poll(min(seconds / 4, 0.1)):
            waited += min(seconds / 4, 0.1) / (10 if self._runs_a_program() else 1)
            if waited >= seconds:
                os.kill(self.pid, signal.SIGUSR1)
                time.sleep(0.05)
                place = self._place()
                self.stop()
                raise Died(f"it hung: no result came in {time.monotonic() - start:.2g} s{place}")
        try:
            result, error = self.connection.recv()
        except (EOFError, ConnectionError):
            place, status = self._place(), self.stop(kills=False)
            raise Died((f"it crashed with {signal.Signals(-status).name}" if status < 0 else
                        f"it ended its process with status {status}") + place) from None
        if error:
            raise error
        return result

    def stop(self, kills: bool = True) -> int:
        """Gives the exit status, or minus a signal's number."""
        if not self.pid:
            return 0
        pid, self.pid = self.pid, 0
        if kills:
            os.kill(pid, signal.SIGKILL)
        self.connection.close()
        self.stack.close()
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
