"""Check tensor kernels and ONNX models by derived error bounds, and fuzz them.

    lockstep.assert_op("matmul", a, b, got=my_matmul(a, b))  # in the place of allclose
    lockstep.fuzz_op("matmul", my_matmul)                    # finds the shapes that break it
    lockstep.check("model.onnx")                             # proves each layer
"""

from . import ops
from ._native import (
    DeviceError,
    Error,
    FileError,
    InvalidArgument,
    LimitError,
    ThreadError,
    TracingError,
    Unsupported,
)
from ._native import version as __version__
from .checks import FuzzResult, Pass, assert_kernel, assert_op, fuzz_op
from .compiling import checking_backend
from .layouts import with_layout
from .models import Model, Report, check, diff, precision, run
from .outcomes import CommandWarning, Unproven, WeakBoundWarning
from .tensors import Engine, Tensor, tensor
from .tracing.errors import Untraceable

__all__ = [
    "CommandWarning", "DeviceError", "Engine", "Error", "FileError", "FuzzResult",
    "InvalidArgument", "LimitError", "Model", "Pass", "Report", "Tensor", "ThreadError",
    "TracingError", "Unproven", "Unsupported", "Untraceable", "WeakBoundWarning", "__version__",
    "assert_kernel", "assert_op", "check", "checking_backend", "diff", "fuzz_op", "ops",
    "precision", "run", "tensor", "with_layout",
]
