"""Turns one call of a reference function into lockstep's ops. It holds no rule for a pass."""
