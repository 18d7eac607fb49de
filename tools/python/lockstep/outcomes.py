"""The ways in which a check ends, other than a plain pass, and what to do next."""

NEXT_PASTE = "next: paste the test below, which repeats this failure on the smallest inputs found"


def next_fuzz(arguments: str) -> str:
    """For a failure on the user's own operands, which may be large."""
    return f"next: lockstep.fuzz_op({arguments}) searches for a small failing test"


class Unproven(AssertionError):
    """Nothing was found wrong, but too little was checked to call that a pass."""


class WeakBoundWarning(UserWarning):
    """A `float64` result passed, but only within the bounds of `float32`."""


class CommandWarning(UserWarning):
    """A note or a warning from the `lockstep` command."""
