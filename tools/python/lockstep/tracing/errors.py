"""What cannot be traced, and the user's line that asks for it."""

import inspect
import linecache

from .. import _native

LIBRARIES = ("lockstep", "torch", "numpy", "contextlib", "functools")


class Untraceable(_native.Unsupported):
    """The reference does something that has no graph."""


def is_in_library(module: str) -> bool:
    return module.partition(".")[0] in LIBRARIES


def users_line() -> str:
    """The innermost line that is running, outside the libraries."""
    frame = inspect.currentframe()
    while frame and is_in_library(frame.f_globals.get("__name__", "")):
        frame = frame.f_back
    if frame is None:
        return "an unknown line"
    file, number = frame.f_code.co_filename, frame.f_lineno
    return f"{file}:{number}: {linecache.getline(file, number).strip()}".removesuffix(": ")


def untraceable(cause: str, line: str = "") -> Untraceable:
    return Untraceable(f"the reference {cause}\n  at {line or users_line()}")


def missing_op(name: str) -> Untraceable:
    return untraceable(f"uses {name}, which lockstep cannot trace")


def random_op(name: str, line: str = "") -> Untraceable:
    return untraceable(f"is random, through {name}. Pass the random values as an operand, or put a "
                       "module in eval() mode", line)


def branch_on_values() -> Untraceable:
    return untraceable("branches on a float operand's values, or takes them out of a tensor. A "
                       "kernel that rounds them may go the other way, so use where() instead")
