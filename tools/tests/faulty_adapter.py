"""The NumPy adapter, with the fault that its argument names, on a relu of over two elements."""

import json
import os
import pathlib
import subprocess
import sys
import time

sys.dont_write_bytecode = True
sys.path.insert(0, str(pathlib.Path(__file__).parent.parent / "adapters" / "numpy"))
import adapter  # noqa: E402

fault = sys.argv[1]
sound = adapter.answer
if fault == "ungrouped":
    adapter.OPS["conv2d_transpose"] = (
        lambda dy, w, output_shape, strides, dilations, padding, layout: dy * w)

if fault in ("halves", "negative"):
    adapter.OPS["exp"] = lambda x: adapter.np.exp(x).astype("float16").astype("float32")
    adapter.OPS["tanh"] = lambda x: adapter.np.tanh(x).astype("float16").astype("float32")
    adapter.SUPPORT["exp"] = {
        "arithmetic": {"results": "float16", "sum_depth": -1 if fault == "negative" else 0}}


class Unreadable(adapter.np.ndarray):
    def tobytes(self):
        raise RuntimeError("too late")


def answer(request):
    reply = sound(request)
    if request["call"] == "hello":
        reply["language"] = "py"
        reply["settings"] = {"mode": {"values": ["fast"]}}
        if fault == "declares":
            reply.update(bounds="glsl", special_values=False, large_integers=False)
        if fault == "misspelt":
            reply["treshholds"] = {}
    if request["call"] != "run":
        return reply

    reply["code"] = f"{request['out']} = {request['op']}({', '.join(request['in'])})"
    result = adapter.live[request["out"]]
    if fault in ("sloppy", "declares"):
        # As a GPU might: through float32, with an absolute error in log, and no NaN.
        floats = adapter.np.nan_to_num(result.astype("float32"))
        error = adapter.np.float32(3e-7 if request["op"] == "log" else 0)
        adapter.live[request["out"]] = adapter.np.asarray(floats + error).astype(result.dtype)
    if request["op"] != "relu" or result.size <= 2:
        return reply
    if fault in ("wrong", "declares"):
        adapter.live[request["out"]] = result + 1
    if fault == "leak":
        adapter.live["kept"] = result
    if fault == "double":
        adapter.live[request["out"]] = result.astype("float64")
    if fault == "lazy":
        adapter.live[request["out"]] = result.view(Unreadable)
    if fault in ("spoils", "retract"):
        adapter.live[request["in"][0]] = result.view(Unreadable)
    if fault == "twice":
        os.write(1, 2 * (json.dumps(reply) + "\n").encode())
    if fault in ("crash", "hang", "litter"):
        pathlib.Path("child.pid").write_text(str(subprocess.Popen(["sleep", "600"]).pid))
    if fault == "crash":
        os._exit(7)
    if fault == "garble":
        print("Traceback (most recent call last):", flush=True)
    if fault == "retract":
        return {"error": {"kind": "unsupported", "message": "not today"}}
    if fault == "hang":
        time.sleep(600)
    return reply


adapter.answer = answer
adapter.main()
