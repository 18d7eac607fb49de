"""OpenVINO's C API, which every installation has. This file is also part of each script."""

import ctypes as c
import ctypes.util
import importlib.util
import sys
import weakref
from pathlib import Path
from typing import Any

import numpy as np

#: By ov_element_type_e.
DTYPES = {1: "bool", 3: "float16", 4: "float32", 5: "float64", 7: "int8", 8: "int16", 9: "int32"}
DTYPES.update({10: "int64", 16: "uint8", 17: "uint16", 18: "uint32", 19: "uint64"})

#: Of ov_status_e.
NOT_IMPLEMENTED = -2


class Shape(c.Structure):
    _fields_ = [("rank", c.c_int64), ("sizes", c.POINTER(c.c_int64))]


class OpenVino:
    def __init__(self) -> None:
        wheel = importlib.util.find_spec("openvino")
        folders = [Path(wheel.origin).parent / "libs"] if wheel and wheel.origin else []
        found = [
            file
            for folder in [*folders, Path(sys.prefix, "lib")]
            for file in folder.glob("libopenvino_c.so*")
        ]
        self.library = c.CDLL(
            str(found[0]) if found else ctypes.util.find_library("openvino_c") or "libopenvino_c.so"
        )
        self.library.ov_get_last_err_msg.restype = c.c_char_p
        self.core = self.make("core", "core_create")

    def call(self, name: str, *arguments: Any) -> None:
        status = getattr(self.library, "ov_" + name)(*arguments)
        if status != 0:
            message = (self.library.ov_get_last_err_msg() or b"").decode(errors="replace")
            raise (NotImplementedError if status == NOT_IMPLEMENTED else RuntimeError)(message)

    def make(self, kind: str, name: str, *arguments: Any, after: Any = ()) -> c.c_void_p:
        made = c.c_void_p()
        self.call(name, *arguments, c.byref(made), *after)
        weakref.finalize(
            made, getattr(self.library, f"ov_{kind}_free"), c.c_void_p(made.value)
        ).atexit = False
        return made

    def version(self) -> str:
        texts = (c.c_char_p * 2)()
        self.call("get_openvino_version", texts)
        return (texts[0] or b"").decode()

    def device_property(self, device: str, name: str) -> str:
        text = c.c_char_p()
        self.call("core_get_property", self.core, device.encode(), name.encode(), c.byref(text))
        value = (text.value or b"").decode(errors="replace")
        self.library.ov_free(text)
        return value

    def load(self, source: "str | bytes", device: str, properties: "dict[str, str]") -> c.c_void_p:
        if isinstance(source, str):
            model = self.make("model", "core_read_model", self.core, source.encode(), None)
        else:
            model = self.make(
                "model",
                "core_read_model_from_memory_buffer",
                self.core,
                source,
                c.c_size_t(len(source)),
                None,
            )
        # A device refuses a property for something that it never does.
        known = self.device_property(device, "SUPPORTED_PROPERTIES").split()
        words = [word.encode() for pair in properties.items() if pair[0] in known for word in pair]
        compiled = self.make(
            "compiled_model",
            "core_compile_model",
            self.core,
            model,
            device.encode(),
            c.c_size_t(len(words)),
            after=words,
        )
        return self.make("infer_request", "compiled_model_create_infer_request", compiled)

    def run(self, request: c.c_void_p, inputs: "dict[str, Any]", outputs: int) -> "list[Any]":
        for name, array in inputs.items():
            dtype = next(number for number, each in DTYPES.items() if each == array.dtype.name)
            shape = Shape(array.ndim, (c.c_int64 * array.ndim)(*array.shape))
            tensor = self.make(
                "tensor", "tensor_create_from_host_ptr", dtype, shape, c.c_void_p(array.ctypes.data)
            )
            self.call("infer_request_set_tensor", request, name.encode(), tensor)
        self.call("infer_request_infer", request)
        return [
            self.read(
                self.make(
                    "tensor", "infer_request_get_output_tensor_by_index", request, c.c_size_t(i)
                )
            )
            for i in range(outputs)
        ]

    def read(self, tensor: c.c_void_p) -> Any:
        shape, dtype, data = Shape(), c.c_int(), c.c_void_p()
        # For a scalar this fails, and leaves the rank at 0.
        self.library.ov_tensor_get_shape(tensor, c.byref(shape))
        self.call("tensor_get_element_type", tensor, c.byref(dtype))
        array = np.empty(shape.sizes[: shape.rank], DTYPES[dtype.value])
        self.library.ov_shape_free(c.byref(shape))
        if array.size > 0:
            self.call("tensor_data", tensor, c.byref(data))
            c.memmove(array.ctypes.data, data, array.nbytes)
        return array
