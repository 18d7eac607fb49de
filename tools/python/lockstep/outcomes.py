"""The ways in which a check ends, other than a plain pass and a finding."""


class Unproven(AssertionError):
    """Nothing was found wrong, but too little was checked to call that a pass."""


class WeakBoundWarning(UserWarning):
    """A `float64` result passed, but only within the bounds of `float32`."""


class CommandWarning(UserWarning):
    """A note or a warning from the `lockstep` command."""
