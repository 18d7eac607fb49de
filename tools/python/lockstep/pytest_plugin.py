"""Adds `--lockstep-seed` to pytest."""

import os
from typing import Any


def pytest_addoption(parser: Any) -> None:
    parser.addoption("--lockstep-seed", type=int, help="the seed of each fuzz_op that has none")


def pytest_configure(config: Any) -> None:
    seed = config.getoption("--lockstep-seed")
    if seed is not None:
        os.environ["LOCKSTEP_SEED"] = str(seed)
