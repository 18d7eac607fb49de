"""Protocol 2 on ONNX Runtime. tools/adapters/onnxruntime/test runs this."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
from onnx import helper, numpy_helper

ROOT = Path(__file__).resolve().parents[2]
KNOWN = ROOT / "cases/known/onnxruntime.json"
CHECKER = f"exec:{sys.executable} -B {ROOT}/tools/tests/checker_adapter.py"


def planted(fault):
    return f"exec:{sys.executable} -B {ROOT}/tools/tests/planted_model_adapter.py {fault}"


class WholeModels(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def lockstep(self, status, *arguments):
        command = [ROOT / "build/lockstep", *map(str, arguments), "--json", "report.json"]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stdout[-4000:] + done.stderr)
        return json.loads((self.folder / "report.json").read_text())

    def write_network(self, middle=("Tanh", "Neg", "Relu")):
        """Too deep to be checked as a whole. Its nodes are named by their places."""
        ops = ["MatMul", "Sin"] * 9 + list(middle) + ["MatMul", "Sin"] * 9
        nodes = [
            helper.make_node(op, [f"v{i}", "w"][: 1 + (op == "MatMul")], [f"v{i + 1}"], f"n{i}")
            for i, op in enumerate(ops)
        ]
        weights = np.linalg.qr(np.random.default_rng(1).normal(size=(8, 8)))[0].astype("float32")
        ports = [[helper.make_tensor_value_info(f"v{i}", 1, [4, 8])] for i in (0, len(ops))]
        graph = helper.make_graph(nodes, "g", *ports, [numpy_helper.from_array(weights, "w")])
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        onnx.save(model, self.folder / "net.onnx")

    def write_case(self, nodes, **shapes):
        inputs = {name: {"shape": shape, "fill": 1} for name, shape in shapes.items()}
        model = {"opset": 17, "nodes": nodes, "outputs": ["y"]}
        case = {"lockstep": 1, "inputs": inputs, "onnx": model}
        (self.folder / "case.json").write_text(json.dumps(case))

    def write_product(self, terms, dtype="float32"):
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        shapes = {"a": [4, terms], "b": [terms, 4], "y": [4, 4]}
        a, b, y = (helper.make_tensor_value_info(name, kind, shapes[name]) for name in "aby")
        graph = helper.make_graph([helper.make_node("MatMul", "ab", "y", "n")], "g", [a, b], [y])
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        onnx.save(model, self.folder / "product.onnx")

    def wrong_product(self, fault, terms, dtype="float32"):
        """The message for a product that passes without the fault."""
        self.write_product(terms, dtype)
        check = ["check", "product.onnx", "--strict", "--engines"]
        self.lockstep(0, *check, planted("none"))
        (finding,) = self.lockstep(1, *check, planted(fault))["failures"]
        self.assertEqual((finding["op"], finding["kind"]), ("MatMul", "value"))
        return finding["message"]

    def test_diff_tells_a_slip_from_a_wrong_engine(self):
        self.write_network(("Tanh", "Abs", "Relu"))
        (self.folder / "net.onnx").rename(self.folder / "slipped.onnx")
        self.write_network()

        def culprits(status, converted, fault):
            report = self.lockstep(status, "diff", "net.onnx", converted,
                                   "--engines", planted(fault))
            return {(each["cause"], each["node"]) for each in report["failures"]}

        self.assertEqual(culprits(0, "net.onnx", "none"), set())
        self.assertEqual(culprits(1, "slipped.onnx", "none"), {("slip", "n19")})
        self.assertEqual(culprits(1, "net.onnx", "kernel"), {("engine", "n18")})

    def test_external_data_and_large_probes_reach_any_adapter(self):
        weights = np.random.default_rng(1).normal(size=(512, 600)).astype("float32") / 20
        nodes = [helper.make_node("MatMul", "xw", "a"), helper.make_node("Tanh", "a", "y")]
        x = helper.make_tensor_value_info("x", 1, [2, 512])
        y = helper.make_tensor_value_info("y", 1, [2, 600])
        graph = helper.make_graph(nodes, "g", [x], [y], [numpy_helper.from_array(weights, "w")])
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        (self.folder / "sub").mkdir()
        onnx.save(model, self.folder / "sub/m.onnx", save_as_external_data=True, location="w.data")
        # Only the first of these declares `external_data` and `raw_bytes`.
        for engine in ("onnxruntime", planted("none")):
            self.lockstep(0, "check", "sub/m.onnx", "--strict", "--engines", engine)

    def only_finding(self, fault, *more):
        self.write_network()
        (finding,) = self.lockstep(1, "check", "net.onnx", *more, "--engines", planted(fault))[
            "failures"
        ]
        return finding

    def test_a_healthy_network_passes_beside_ours_and_holds_its_baseline(self):
        self.write_network()
        check = ["check", "net.onnx", "--engines", "cpu,onnxruntime", "--baseline", "base.json"]
        report = self.lockstep(0, *check, "--update-baseline")
        layers = report["outcomes"][0]["layers"]
        self.assertEqual(sum(layer["engine"] == "onnxruntime" for layer in layers), 39)
        self.assertEqual(self.lockstep(0, *check)["changes"], [])

    def test_a_function_of_mostly_zeros_is_checked_by_simulation(self):
        self.write_network(("Neg", "Relu", "Tanh"))
        report = self.lockstep(0, "check", "net.onnx", "--engines", "onnxruntime")
        self.assertEqual(report["tally"]["engines"]["onnxruntime"]["simulations"], 1)

    def test_a_folder_with_the_engines_name_is_no_installation(self):
        self.write_network()
        (self.folder / "onnxruntime").mkdir()
        with mock.patch.dict(os.environ, LOCKSTEP_PYTHON=""):
            report = self.lockstep(0, "check", "net.onnx", "--engines", "onnxruntime")
        self.assertEqual(report["summary"]["passed"], 1)

    def test_quantised_weights_do_not_round_the_other_operand(self):
        nodes = [
            helper.make_node("DequantizeLinear", ["w", "scale", "zero"], ["d"], axis=1),
            helper.make_node("MatMul", ["x", "d"], ["y"]),
        ]
        weights = {
            "w": np.random.default_rng(1).integers(0, 256, (64, 64), "uint8"),
            "scale": np.full(64, 0.01, "float32"),
            "zero": np.full(64, 128, "uint8"),
        }
        ports = [[helper.make_tensor_value_info(name, 1, [8, 64])] for name in "xy"]
        constants = [numpy_helper.from_array(array, name) for name, array in weights.items()]
        graph = helper.make_graph(nodes, "g", *ports, constants)
        model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
        onnx.save(model, self.folder / "net.onnx")
        report = self.lockstep(0, "check", "net.onnx", "--engines", "onnxruntime")
        self.assertEqual(report["summary"]["passed"], 1)

    def passes_whole(self, nodes, inputs, constants, result_type):
        """A model whose nodes are an op, operands and attributes, and are named by their places."""
        made = [
            helper.make_node(op, operands.split(), [f"v{i}"], f"n{i}", **attributes)
            for i, (op, operands, attributes) in enumerate(nodes)
        ]
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in inputs.items()
        ]
        result = helper.make_tensor_value_info(f"v{len(nodes) - 1}", result_type, None)
        held = [numpy_helper.from_array(np.asarray(x), name) for name, x in constants.items()]
        graph = helper.make_graph(made, "g", ports, [result], held)
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        onnx.save(model, self.folder / "m.onnx")
        np.savez(self.folder / "in.npz", **inputs)
        self.lockstep(0, "check", "m.onnx", "--input", "in.npz", "--engines", "onnxruntime")

    def test_an_unknown_op_is_unproven_and_the_rest_is_judged(self):
        nodes = [helper.make_node("Det", ["x"], ["d"], "det"),
                 helper.make_node("Tanh", ["d"], ["y"], "after")]
        ports = [[helper.make_tensor_value_info(name, 1, shape)]
                 for name, shape in (("x", [40, 3, 3]), ("y", [40]))]
        model = helper.make_model(helper.make_graph(nodes, "g", *ports), ir_version=8,
                                  opset_imports=[helper.make_opsetid("", 17)])
        onnx.save(model, self.folder / "m.onnx")
        report = self.lockstep(4, "check", "m.onnx", "--engines", "onnxruntime")
        self.assertEqual(report["summary"]["unproven"], 1)
        report = self.lockstep(1, "check", "m.onnx", "--engines", planted("kernel"))
        self.assertEqual([each["node"] for each in report["failures"]], ["after"])
        self.lockstep(2, "check", "m.onnx", "--engines", "cpu")

    def test_integers_beyond_32_bits_are_judged_to_the_last_bit(self):
        ports = [[helper.make_tensor_value_info(name, 7, [2])] for name in "xy"]
        graph = helper.make_graph([helper.make_node("Mul", ["x", "x"], ["y"])], "g", *ports)
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        onnx.save(model, self.folder / "m.onnx")
        np.save(self.folder / "x.npy", np.int64([3, 2**31 + 1]))
        arguments = "check", "m.onnx", "--input", "x.npy", "--engines"
        self.lockstep(0, *arguments, "onnxruntime")
        (finding,) = self.lockstep(1, *arguments, planted("through-doubles"))["failures"]
        self.assertEqual(finding["kind"], "value")
        self.lockstep(4, *arguments, "cpu")

    def test_the_arithmetic_of_a_mask_is_proved(self):
        for dtype, kind in ((np.float16, 10), (np.float32, 1)):
            nodes = [("Cast", "mask", {"to": kind}), ("Sub", "one v0", {}), ("Mul", "v1 low", {}),
                     ("Add", "x v2", {}), ("Softmax", "v3", {})]
            inputs = {"mask": np.int64([[1] * 7 + [0]]), "x": np.ones((2, 8), dtype) / 3}
            self.passes_whole(nodes, inputs, {"one": dtype(1), "low": np.finfo(dtype).min}, kind)

    def test_a_product_may_keep_digits_that_it_does_not_show(self):
        x = np.linspace(20, 60, 64).astype(np.float16)
        self.passes_whole([("Mul", "x x", {}), ("Mul", "v0 c", {}), ("Sin", "v1", {})], {"x": x},
                          {"c": np.float16(0.01)}, 10)

    def test_small_quantised_values_are_proved(self):
        x = np.linspace(0, 0.3, 50, dtype=np.float32)
        self.passes_whole([("QuantizeLinear", "x scale zero", {})], {"x": x},
                          {"scale": np.float32(0.1), "zero": np.int8(1)}, 3)

    def test_a_long_norm_of_sparse_values_passes(self):
        x = np.zeros((1, 1, 12288), np.float32)
        x[..., ::3000] = 0.7
        self.passes_whole([("InstanceNormalization", "x one zero", {})], {"x": x},
                          {"one": np.float32([1]), "zero": np.float32([0])}, 1)

    def test_an_index_that_a_nan_decides_raises_no_alarm(self):
        inputs = {"x": {"shape": [2, 1], "data": [1, "NaN"]}}
        nodes = [{"op": "Hardmax", "in": ["x"], "out": ["y"]}]
        case = {"lockstep": 1, "inputs": inputs,
                "onnx": {"opset": 13, "nodes": nodes, "outputs": ["y"]}}
        (self.folder / "case.json").write_text(json.dumps(case))
        self.lockstep(4, "check", "case.json", "--engines", "onnxruntime")

    def test_a_sum_that_overflows_in_some_order_raises_no_alarm(self):
        least = float(np.finfo("float32").min)
        x = {"shape": [1, 3, 2], "data": [3, least, -3, 2, least, 1]}
        w = {"shape": [1, 3, 2], "data": [1.5, 1, -1.5, 1, -2, 0.5]}
        nodes = [{"op": "com.microsoft.FusedConv", "in": ["x", "w"], "out": ["y"],
                  "attrs": {"activation": "Sigmoid"}}]
        case = {"lockstep": 1, "inputs": {"x": x, "w": w},
                "onnx": {"opset": 21, "nodes": nodes, "outputs": ["y"], "constants": ["w"]}}
        (self.folder / "case.json").write_text(json.dumps(case))
        self.lockstep(0, "check", "case.json", "--engines", "onnxruntime", "--allow-unproven")

    def test_a_wrong_kernel_is_named_by_its_node(self):
        self.assertEqual(self.only_finding("kernel")["nodes"], ["n18"])

    def test_a_quantiser_whose_levels_cannot_be_exposed_is_named(self):
        nodes = [helper.make_node("QuantizeLinear", "xs", "q", "writer", output_dtype=22),
                 helper.make_node("DequantizeLinear", "qs", "y", "reader")]
        x, y = (helper.make_tensor_value_info(name, 1, [4, 32]) for name in "xy")
        scale = numpy_helper.from_array(np.float32(0.2), "s")
        graph = helper.make_graph(nodes, "g", [x], [y], [scale])
        model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
        onnx.save(model, self.folder / "m.onnx")
        report = self.lockstep(1, "check", "m.onnx", "--engines", planted("quantiser"))
        (finding,) = report["failures"]
        self.assertEqual(finding["nodes"], ["writer", "reader"])
        self.assertIn("the int4 values between these nodes cannot be exposed", finding["message"])

    def test_a_wrong_fusion_is_named_with_the_value_that_hides_it(self):
        finding = self.only_finding("fusion")
        self.assertEqual((finding["nodes"], finding["needs_optimiser"]), (["n19", "n20"], True))
        self.assertIn('exposing "v20" hides the fault', finding["message"])

    def test_a_fault_that_any_exposure_hides_is_found_as_shipped(self):
        finding = self.only_finding("shipped")
        self.assertEqual((finding["kind"], finding["node"]), ("value", "n38"))
        self.assertIn("n18", finding["nodes"])
        self.assertRegex(finding["message"], "exposing .* hides the fault")

    def test_each_fusion_that_is_slightly_off_is_named(self):
        self.write_network()
        report = self.lockstep(1, "check", "net.onnx", "--engines", planted("fusions"))
        self.assertEqual(
            [(f["nodes"], f["needs_optimiser"]) for f in report["failures"]],
            [([f"n{i}", f"n{i + 1}"], True) for i in (2, 14, 27, 37)],
        )

    def test_tf32_is_found_in_a_long_product(self):
        self.assertIn("operands keep 11 bits", self.wrong_product("tf32", 1024))

    def test_a_lost_term_is_found_in_a_long_product(self):
        self.assertIn("probed with", self.wrong_product("lost-term", 8192))

    def test_nan_is_no_answer_where_a_number_is_due(self):
        self.assertIn("got NaN", self.wrong_product("nan", 8))

    def test_halves_are_held_to_the_declared_accumulator(self):
        self.assertRegex(self.wrong_product("zeros", 256, "float16"), "^16 of 16 .* got 0,")

    def test_a_tolerance_holds_between_two_engines(self):
        self.write_case([{"op": "Exp", "in": ["x"], "out": ["y"]}], x=[4])
        check = ["check", "case.json", "--engines", "onnxruntime", "--engines"]
        self.lockstep(0, *check, planted("last-digits"), "--rtol", 1e-5)
        (finding,) = self.lockstep(1, *check, planted("last-digits"), "--rtol", 1e-7)["failures"]
        self.assertEqual((finding["engine"], finding["kind"]), ("planted", "value"))
        self.assertIn("differ from onnxruntime", finding["message"])

    def test_an_entry_without_a_trigger_excuses_only_a_slight_error(self):
        self.write_product(8)
        (self.folder / "known.json").write_text('[{"op": "MatMul", "kind": "value"}]')
        check = ["check", "product.onnx", "--known", "known.json", "--engines"]
        self.assertEqual(self.lockstep(0, *check, planted("slight"))["summary"]["known"], 1)
        (finding,) = self.lockstep(1, *check, planted("zeros"))["failures"]
        self.assertIn("got 0,", finding["message"])

    def test_a_slight_error_and_a_wrong_type_are_found(self):
        self.write_network()
        for fault, kind in [("slight", "value"), ("type", "shape")]:
            report = self.lockstep(1, "check", "net.onnx", "--engines", planted(fault))
            self.assertEqual(report["failures"][0]["kind"], kind)

    def test_a_crash_a_hang_and_a_refusal_have_kinds_of_their_own(self):
        for fault, kind in [("crash", "crash"), ("hang", "timeout"), ("refusal", "error")]:
            self.assertEqual(self.only_finding(fault, "--timeout", 3)["kind"], kind)

    def test_what_an_engine_admits_that_it_lacks_is_skipped(self):
        self.write_network()
        report = self.lockstep(4, "check", "net.onnx", "--engines", planted("admission"))
        self.assertEqual(report["tally"]["skips"], {"planted: it has no Tanh": 1})

    def test_a_network_shrinks_to_the_nodes_at_fault(self):
        self.write_network()
        for fault, op, kind in [
            ("fusion", "Neg+Relu", "value"),
            ("refusal", "Tanh", "error"),
            ("crash", "Tanh", "crash"),
        ]:
            self.lockstep(
                1, "shrink", "net.onnx", "--out", "small.onnx", "--engines", planted(fault)
            )
            small = onnx.load(self.folder / "small.onnx")
            onnx.checker.check_model(small, full_check=True)
            self.assertEqual([node.op_type for node in small.graph.node], op.split("+"))
            again = self.lockstep(1, "check", "small.onnx.json", "--engines", planted(fault))
            self.assertEqual([(f["op"], f["kind"]) for f in again["failures"]], [(op, kind)])
            self.lockstep(0, "check", "small.onnx.json", "--engines", "cpu,onnxruntime")

    def test_a_campaign_finds_a_planted_fusion(self):
        fuzz = ["fuzz", "--seed", 1, "--cases", 1500, "--ops", "Neg,Relu", "--known", KNOWN]
        report = self.lockstep(1, *fuzz, "--engines", planted("fusion"))
        self.assertIn(
            ("Neg+Relu", True), [(f["op"], f["needs_optimiser"]) for f in report["failures"]]
        )

    def test_a_finding_is_ready_to_post(self):
        case = ROOT / "cases/engines/onnxruntime/transpose-before-matmul-with-vector.json"
        report = self.lockstep(1, "shrink", case, "--out", "post.json", "--engines", "onnxruntime")
        self.assertEqual(report["failures"][0]["onnx"], "post.onnx")
        script = self.folder / "post.py"
        self.assertRegex(
            script.read_text(), r"ONNX Runtime 1\.26.*\n.*got .*, wanted .*\n.*optimiser"
        )
        self.assertIn("array(", subprocess.check_output([sys.executable, script], text=True))

    def test_run_and_bench_use_the_engine(self):
        self.write_network()
        for engine in ("cpu", "onnxruntime"):
            self.lockstep(0, "run", "net.onnx", "--engine", engine, "--out", engine)
        ours, theirs = (
            np.load(self.folder / each / "output_0.npy") for each in ("cpu", "onnxruntime")
        )
        np.testing.assert_allclose(theirs, ours, atol=1e-5)
        bench = ["bench", "net.onnx", "--seconds", 0.05, "--engines"]
        self.assertGreater(self.lockstep(0, *bench, "onnxruntime")["workloads"][0]["median_ms"], 0)
        self.assertIn("Tanh", self.lockstep(1, *bench, planted("kernel"))["workloads"][0]["fault"])

    def test_only_an_engine_that_computes_in_halves_verifies_a_cure(self):
        self.write_network()
        precision = ["precision", "net.onnx", "--engines"]
        report = self.lockstep(0, *precision, planted("true-types"))["precision"]
        self.assertEqual(report["verified_on"], "true-types")
        self.assertTrue(0 < report["verified_error"] < 0.01)
        report = self.lockstep(4, *precision, "onnxruntime")["precision"]
        self.assertIsNone(report["verified_error"])
        self.assertIn("ONNX Runtime", report["unverified"]["device"])
        self.assertTrue(0 < report["unverified"]["error"] < 0.01)
        self.lockstep(0, *precision, "onnxruntime", "--allow-unproven")

    def test_each_kept_fault_shows(self):
        report = self.lockstep(
            1, "check", ROOT / "cases/engines/onnxruntime", "--engines", "onnxruntime"
        )
        self.assertEqual(
            [each["name"] for each in report["outcomes"] if each["status"] != "failed"], []
        )

    def test_a_short_campaign_finds_only_what_is_known(self):
        report = self.lockstep(
            0, "fuzz", "--seed", 1, "--cases", 6000, "--known", KNOWN, "--engines", "onnxruntime"
        )
        self.assertGreater(report["summary"]["passed"], 5500)
        self.assertGreater(report["summary"]["known"], 0)

    def test_the_models_are_valid_by_onnxs_own_checker(self):
        report = self.lockstep(1, "fuzz", "--seed", 1, "--cases", 20000, "--engines", CHECKER)
        self.assertGreater(report["tally"]["skips"]["checker: valid"], 19500)
        # The checker cannot expand that op's own definition when `axes` keeps its default.
        self.assertEqual([f["op"] for f in report["failures"]], ["MeanVarianceNormalization"])

    def test_a_model_that_one_interpretation_makes_invalid_may_be_refused(self):
        # If the pool keeps its last window, `output_shape` is smaller than what the pool gives.
        window = {"kernel_shape": [2], "strides": [3], "pads": [1, 0], "ceil_mode": 1}
        nodes = [
            {"op": "MaxPool", "in": ["x"], "out": ["p"], "attrs": window},
            {"op": "ConvTranspose", "in": ["p", "w"], "out": ["y"], "attrs": {"output_shape": [1]}},
        ]
        self.write_case(nodes, x=[1, 1, 2], w=[1, 1, 1])
        report = self.lockstep(4, "check", "case.json", "--engines", CHECKER)
        self.assertEqual(report["failures"], [])
        self.assertIn("by one interpretation", str(report["tally"]["skips"]))

    def test_a_pool_may_have_any_number_of_windows_beyond_its_image(self):
        pool = {"op": "MaxPool", "in": ["x"], "out": ["y"]}
        check = ["check", "case.json", "--engines", "onnxruntime"]
        self.write_case([pool | {"attrs": {"kernel_shape": [1], "pads": [0, 200000]}}], x=[1, 1, 1])
        self.assertIn("smaller than kernel", self.lockstep(1, *check)["failures"][0]["message"])
        window = {"kernel_shape": [1], "strides": [3], "ceil_mode": 1}
        self.write_case([pool | {"attrs": window}], x=[1, 1, 0])
        self.assertIn("larger than the padded image", str(self.lockstep(2, *check)["errors"]))


if __name__ == "__main__":
    unittest.main()
