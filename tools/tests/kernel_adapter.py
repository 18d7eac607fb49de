"""One kernel as an engine. It declares declared.txt, and runs fault.txt, which may change `y`."""

import json
import pathlib
import sys

sys.dont_write_bytecode = True
sys.path.insert(0, str(pathlib.Path(__file__).parent.parent / "adapters" / "numpy"))
import adapter  # noqa: E402

np = adapter.np
declared = json.loads(pathlib.Path("declared.txt").read_text())
fault = compile(pathlib.Path("fault.txt").read_text(), "fault.txt", "exec")


def depthwise_conv2d(x, w, **_defaults):
    windows = np.lib.stride_tricks.sliding_window_view(x, w.shape[:2], axis=(-3, -2))
    y = (windows[..., None] * np.moveaxis(w, 2, 0)).sum((-3, -2))
    return y.reshape(y.shape[:-2] + (w.shape[2] * w.shape[3],))


def faulty(sound):
    def run(x, *more, **attributes):
        names = {"np": np, "x": x, "y": np.array(sound(x, *more, **attributes))}
        exec(fault, names)
        return names["y"]
    return run


def answer(request, sound=adapter.answer):
    try:
        return sound(request) | (declared if request["call"] == "hello" else {})
    except NotImplementedError:
        return {"error": {"kind": "unsupported", "message": "not that one"}}


adapter.OPS["depthwise_conv2d"] = depthwise_conv2d
adapter.OPS = {op: faulty(adapter.OPS[op]) for op in declared["ops"]}
adapter.answer = answer
adapter.main()
