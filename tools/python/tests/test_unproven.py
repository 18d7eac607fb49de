"""A check that has shown too little is no pass."""

import time
from typing import Any

import numpy as np
import pytest

import lockstep

pytestmark = pytest.mark.usefixtures("own_folder")
X = np.float32([-1, -2, -3])


def test_a_result_without_a_number_proves_nothing() -> None:
    for got, x in ((X * np.nan, X), (X * np.inf, X * 0)):
        with pytest.raises(lockstep.Unproven, match="NaN or infinite.*allow_unproven"):
            lockstep.assert_op("log", x, got=got)
        with pytest.raises(lockstep.Unproven, match="NaN or infinite"):
            lockstep.assert_kernel("log", np.log, x)
        lockstep.assert_op("log", x, got=got, allow_unproven=True)
        lockstep.assert_kernel("log", np.log, x, allow_unproven=True)
    with pytest.raises(AssertionError, match="is wrong"):
        lockstep.assert_op("log", X, got=-X, allow_unproven=True)
    lockstep.assert_op("log", X + 3, got=np.float32([np.log(2), 0, -np.inf]))
    lockstep.assert_op("log", X[:0], got=X[:0])


def test_values_without_a_promise_prove_nothing() -> None:
    x = np.float32([1, 2, np.nan])
    with pytest.raises(lockstep.Unproven, match="no promise"):
        lockstep.assert_op("neg", x, got=X * 9, special_values=False)
    with pytest.raises(lockstep.Unproven, match="no promise"):
        lockstep.assert_kernel("neg", np.ones_like, x, special_values=False)


def test_a_wide_bound_without_a_probe_proves_nothing() -> None:
    with pytest.raises(lockstep.Unproven, match="move the result by an eighth"):
        lockstep.assert_kernel("sigmoid", np.zeros_like, X, atol=0.9)
    with pytest.raises(lockstep.Unproven, match="of 100 "):
        lockstep.fuzz_op("sin", lambda x: np.sin(x) / 2, cases=100, seed=1, atol=0.9)


def test_rules_that_leave_nothing_to_check_prove_nothing() -> None:
    with pytest.raises(lockstep.Unproven, match="no call"):
        lockstep.fuzz_op("neg", abs, cases=5, where=lambda _: False, allow_unproven=True)
    with pytest.raises(lockstep.Unproven, match="no case proved anything"):
        lockstep.fuzz_op("neg", abs, cases=20, seed=1, where=lambda x: 0 in x)
    result = lockstep.fuzz_op("neg", abs, cases=20, seed=1, where=lambda x: 0 in x,
                              allow_unproven=True)
    assert result.calls > result.proved == 0


def test_the_fuzzer_outlasts_its_seconds_for_enough_proof() -> None:
    result = lockstep.fuzz_op("neg", np.negative, seconds=1e-6, seed=1)
    assert result.calls > result.cases >= result.proved == 50
    with pytest.raises(AssertionError, match="is wrong"):
        lockstep.fuzz_op("neg", lambda x: -x + (x.size >= 50), seconds=1e-6, seed=1)


def test_a_function_that_stays_slow_is_unproven() -> None:
    calls = 0

    def neg(x: Any) -> Any:
        nonlocal calls
        calls += 1
        time.sleep(10 * (calls == 20))
        return -x

    with pytest.raises(lockstep.Unproven, match=r"only \d cases ran .* a pass needs 50"):
        lockstep.fuzz_op("neg", neg, seconds=1, seed=1)
