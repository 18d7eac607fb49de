// `diff` on small models, with planted slips.

#include "common/base/split_mix.h"
#include "common/onnx/definition.h"
#include "tools/tests/models.h"

namespace lockstep::test {
namespace {

using testing::IsEmpty;
using Floats = std::vector<float>;
using Strings = std::vector<std::string>;

constexpr std::int64_t rows = 16;
constexpr std::int64_t width = 32;

Floats drawn(std::int64_t count, std::uint64_t seed, double size = 0.3) {
  SplitMix numbers(seed);
  Floats values(count);
  for (float& value : values) value = static_cast<float>(size * (2 * numbers.unit() - 1));
  return values;
}

Floats times(Floats values, float factor) {
  for (float& value : values) value *= factor;
  return values;
}

Floats transposed(const Floats& matrix) {
  Floats flipped(matrix.size());
  for (std::int64_t i = 0; i < width * width; ++i)
    flipped[i] = matrix[i % width * width + i / width];
  return flipped;
}

std::string tensor(const std::string& name, const Dims& shape, const Floats& values,
                   int type = FLOAT) {
  const auto text = [](const auto& numbers) {
    return join(collect<std::string>(numbers, [](auto each) { return fmt::format("{}", each); }));
  };
  return fmt::format("initializer {{name: '{}' data_type: {} dims: [{}] {}_data: [{}]}} ", name,
                     type, text(shape), type == FLOAT ? "float" : "int32", text(values));
}

std::string integer(const std::string& name, int value) {
  return attribute(name, fmt::format("type: INT i: {}", value));
}

std::string cast(const std::string& from, const std::string& to, int type) {
  return node("Cast", {from}, to, integer("to", type));
}

std::string transpose(const std::string& from, const std::string& to) {
  return node("Transpose", {from}, to, attribute("perm", "type: INTS ints: [1, 0]"));
}

std::string with_ports(const std::string& nodes) {
  return port("input", "x", FLOAT, {rows, width}) + port("output", "y", FLOAT, {rows, width}) +
         nodes;
}

/// Three dense layers, each with a bias and a tanh, and then a layer norm. Every inner name starts
/// with `prefix`, so two networks can share none.
struct Network {
  enum class Form : std::uint8_t { plain, fused, columns, halves, quantised };

  std::string name(const char* what, int layer) const {
    return fmt::format("{}{}{}", prefix, what, layer);
  }

  std::string quantised_layer(const std::string& x, int k) const {
    constexpr float step = 0.3F / 127;
    Floats levels = times(weights[k], 1 / step);
    for (float& level : levels) level = std::round(level);
    const float scale = k == 1 ? range / 127 : 1.0F / 127;
    return tensor(name("levels", k), {width, width}, levels, INT8) +
           tensor(name("step", k), {}, {step * (k == 1 ? step_factor : 1)}) +
           tensor(name("weight_zero", k), {}, {k == 1 ? weight_zero : 0}, INT8) +
           tensor(name("scale", k), {}, {scale}) + tensor(name("zero", k), {}, {0}, INT8) +
           tensor(name("read_scale", k), {}, {scale * (k == 1 ? read_factor : 1)}) +
           node("DequantizeLinear", {name("levels", k), name("step", k), name("weight_zero", k)},
                name("real", k)) +
           node("QuantizeLinear", {x, name("scale", k), name("zero", k)}, name("q", k)) +
           node("DequantizeLinear", {name("q", k), name("read_scale", k), name("zero", k)},
                name("dq", k)) +
           node("MatMul", {name("dq", k), name("real", k)}, name("product", k));
  }

  std::string layer(const std::string& x, int k) const {
    const std::string w = name("w", k);
    const std::string b = name("b", k);
    const std::string product = name("product", k);
    const std::string sum = name("sum", k);
    const bool by_columns = form == Form::columns;
    std::string text = tensor(w, {width, width}, by_columns ? transposed(weights[k]) : weights[k]) +
                       tensor(b, by_columns ? Dims{width, 1} : Dims{width}, drawn(width, 10 + k));
    if (form == Form::fused) return text + node("Gemm", {x, w, b}, sum);
    if (form == Form::halves)
      return text + cast(w, w + "h", HALF) + cast(b, b + "h", HALF) +
             node("MatMul", {x, w + "h"}, product) + node("Add", {product, b + "h"}, sum);
    text += form == Form::quantised
                ? quantised_layer(x, k)
                : node("MatMul", by_columns ? Strings{w, x} : Strings{x, w}, product);
    return text + node("Add", {product, b}, sum);
  }

  std::string bytes() const {
    std::string x = prefix + "first";
    std::string text = form == Form::halves    ? cast("x", x, HALF)
                       : form == Form::columns ? transpose("x", x)
                                               : node("Identity", {"x"}, x);
    for (int k = 0; k < 3; ++k) {
      text += layer(x, k);
      x = name(k == dropped_tanh ? "sum" : "tanh", k);
      if (k != dropped_tanh) text += node("Tanh", {name("sum", k)}, x);
    }
    text += form == Form::columns ? transpose(x, prefix + "last") : cast(x, prefix + "last", FLOAT);
    return model_bytes(
        with_ports(text + tensor(prefix + "gain", {width}, drawn(width, 20, 2)) +
                   node("LayerNormalization", {prefix + "last", prefix + "gain"}, "y",
                        attribute("epsilon", fmt::format("type: FLOAT f: {}", epsilon)))));
  }

  Form form = Form::plain;
  std::string prefix = "new_";
  std::array<Floats, 3> weights{drawn(width * width, 1), drawn(width* width, 2),
                                drawn(width* width, 3)};
  double epsilon = 1e-7;
  int dropped_tanh = -1;
  // These are for the middle layer of the quantised form.
  float range = 1;
  float step_factor = 1;
  float read_factor = 1;
  float weight_zero = 0;
};

using Form = Network::Form;

class Conversions : public Cli {
 protected:
  int diff(const Network& converted, const std::string& more = "") {
    return diff(Network{.prefix = "old_"}.bytes(), converted.bytes(), more);
  }

  int diff(const std::string& original, const std::string& converted,
           const std::string& more = "") {
    folder.write("a.onnx", original);
    folder.write("b.onnx", converted);
    return lockstep("diff a.onnx b.onnx --json r.json " + more);
  }

  /// The cause and the node of each.
  static Strings culprits_in(const Value& list) {
    return collect<std::string>(list.as_list(), [](const Value& each) {
      return each.as_dict().at("cause").as_string() + " " + each.as_dict().at("node").as_string();
    });
  }
  Strings failures() const { return culprits_in(json("r.json").at("failures")); }
  Dict conversion() const { return json("r.json").at("conversion").as_dict(); }
};

TEST_F(Conversions, PassInAnyFormWithoutTheirNames) {
  for (const Form form : {Form::plain, Form::fused, Form::columns, Form::halves, Form::quantised}) {
    EXPECT_EQ(diff({form}, "--tolerance 0.05"), 0) << out << err;
    EXPECT_THAT(out, testing::StartsWith("outputs"));
    // Each layer is matched, and not just the output.
    EXPECT_GE(conversion().at("values").as_list().size(), 7) << out;
  }
}

TEST_F(Conversions, NameAWrongWeightInAnyForm) {
  const std::vector<std::tuple<Form, float, std::string>> slips{
      {Form::plain, 1.0002F, "new_product1_node"},
      {Form::fused, 1.0002F, "new_sum1_node"},
      {Form::columns, -1, "new_product1_node"},
      {Form::halves, 1.005F, "new_product1_node"},
      {Form::quantised, 0.97F, "new_real1_node"}};
  for (const auto& [form, factor, guilty] : slips) {
    Network wrong{form};
    wrong.weights[1] = times(wrong.weights[1], factor);
    EXPECT_EQ(diff(wrong, "--tolerance 10"), 1) << out << err;
    EXPECT_THAT(failures(), ElementsAre("slip " + guilty)) << out;
  }
}

TEST_F(Conversions, OrderSlipsByTheirEffectAndBlameNoLaterNode) {
  Network wrong;
  wrong.weights[0] = times(wrong.weights[0], 1.01F);
  wrong.weights[2] = transposed(wrong.weights[2]);
  ASSERT_EQ(diff(wrong, "--html r.html"), 1) << err;
  EXPECT_THAT(failures(), ElementsAre("slip new_product2_node", "slip new_product0_node"));
  EXPECT_THAT(out, testing::AllOf(HasSubstr("is the transpose of the original's"),
                                  HasSubstr("is 1.01 times the original's")));
  EXPECT_THAT(read_file(folder / "r.html"),
              testing::AllOf(HasSubstr(R"(class="series")"),
                             HasSubstr("<title>new_product2_node</title>")));
}

TEST_F(Conversions, NameASmallEpsilonAndADroppedNode) {
  ASSERT_EQ(diff({.epsilon = 1e-6}), 1) << out << err;
  EXPECT_THAT(failures(), ElementsAre("slip y_node"));
  EXPECT_THAT(out, HasSubstr("its epsilon is 1e-06, where the original's is 1e-07"));

  ASSERT_EQ(diff({.dropped_tanh = 0}), 1) << err;
  EXPECT_THAT(failures(), ElementsAre("slip new_product1_node"));
  EXPECT_THAT(out, HasSubstr("the original also has \"old_tanh0_node\""));
}

TEST_F(Conversions, TellSlipsOfQuantisationFromItsLosses) {
  EXPECT_EQ(diff({.form = Form::quantised, .step_factor = 1.05F}), 1);
  EXPECT_THAT(failures(), ElementsAre("slip new_real1_node")) << out;
  EXPECT_EQ(diff({.form = Form::quantised, .weight_zero = 2}), 1);
  EXPECT_THAT(failures(), ElementsAre("slip new_real1_node")) << out;
  EXPECT_EQ(diff({.form = Form::quantised, .read_factor = 1.5F}), 1);
  EXPECT_THAT(failures(), ElementsAre("slip new_dq1_node")) << out;
  EXPECT_EQ(diff({.form = Form::quantised, .range = 2, .read_factor = 0.5F}), 1);
  EXPECT_THAT(failures(), ElementsAre("slip new_q1_node")) << out;

  // The first lossy node is not the costliest.
  EXPECT_EQ(diff({.form = Form::quantised, .range = 0.4F}), 1);
  EXPECT_THAT(failures(), ElementsAre("clipping new_q1_node")) << out;
  EXPECT_EQ(diff({.form = Form::quantised, .range = 20}), 1);
  EXPECT_THAT(failures(), ElementsAre("rounding new_q1_node")) << out;
  EXPECT_EQ(diff({.form = Form::quantised, .range = 20}, "--tolerance 1"), 0) << out;
  EXPECT_EQ(culprits_in(conversion().at("losses")).at(0), "rounding new_q1_node");
}

TEST_F(Conversions, NameAnOverflow) {
  const auto squared = [](int type) {
    return model_bytes(with_ports(tensor("big", {}, {1000}) + node("Mul", {"x", "big"}, "wide") +
                                  cast("wide", "held", type) +
                                  node("Mul", {"held", "held"}, "square") +
                                  node("Sqrt", {"square"}, "size") + cast("size", "y", FLOAT)));
  };
  ASSERT_EQ(diff(squared(FLOAT), squared(HALF)), 1) << out << err;
  EXPECT_THAT(failures(), ElementsAre("overflow square_node")) << out;
}

TEST_F(Conversions, NameSwappedOperandsAndAWrongShape) {
  const std::string tanh = node("Tanh", {"x"}, "t");
  const auto model = [&](const std::string& nodes) {
    return model_bytes(with_ports(tanh + nodes + node("Relu", {"d"}, "y")));
  };
  const std::string right = model(node("Sub", {"x", "t"}, "d"));
  EXPECT_EQ(diff(right, model(node("Sub", {"t", "x"}, "d"))), 1);
  EXPECT_THAT(failures(), ElementsAre("slip d_node")) << out;

  EXPECT_EQ(diff(right, model(node("Sub", {"x", "t"}, "e") + transpose("e", "d"))), 1);
  EXPECT_THAT(out, HasSubstr("is float32[32,16], where the original's is float32[16,32]"));
}

TEST_F(Conversions, MayMoveAFactorAcrossManyLayers) {
  const auto chain = [](float factor) {
    std::string text = node("Identity", {"x"}, "v0");
    constexpr int layers = 7;
    for (int k = 0; k < layers; ++k) {
      const float own = k == 0 ? factor : k == layers - 1 ? 1 / factor : 1;
      const auto name = [](const char* what, int at) { return fmt::format("{}{}", what, at); };
      text += tensor(name("w", k), {width, width}, times(drawn(width * width, k), own)) +
              node("MatMul", {name("v", k), name("w", k)}, name("p", k)) +
              node("Relu", {name("p", k)}, k == layers - 1 ? "y" : name("v", k + 1));
    }
    return model_bytes(with_ports(text));
  };
  EXPECT_EQ(diff(chain(1), chain(3)), 0) << out << err;
}

TEST_F(Conversions, ShrinkToTwoSmallModelsThatShowTheSlip) {
  for (const Form form : {Form::columns, Form::quantised}) {
    Network wrong{form};
    wrong.weights[1] = transposed(wrong.weights[1]);
    ASSERT_EQ(diff(wrong, "--out small"), 1) << err;
    const Strings first = failures();
    const std::string replay = json("r.json").at("replay").as_string();
    ASSERT_EQ(lockstep(replay.substr(replay.find(' ')) + " --json r.json"), 1) << out << err;
    EXPECT_EQ(failures(), first);
    EXPECT_EQ(Model(folder / "small/original.onnx").ops().at("MatMul"), 1);
    EXPECT_EQ(Model(folder / "small/converted.onnx").ops().at("MatMul"), 1);
  }
  folder.write("small/original.onnx", "mine");
  EXPECT_EQ(diff({.epsilon = 1}, "--out small"), 2);
  EXPECT_EQ(read_file(folder / "small/original.onnx"), "mine");
}

TEST_F(Conversions, AreNoPassIfSomethingCouldNotBeCompared) {
  const std::string nan =
      model_bytes(with_ports(node("Sub", {"x", "x"}, "zero") + node("Div", {"zero", "zero"}, "y")));
  EXPECT_EQ(diff(nan, nan, "--allow-unproven"), 4) << out << err;

  const std::string relu = with_ports(node("Relu", {"x"}, "y"));
  const std::string more =
      relu + node("Neg", {"x"}, "z") + port("output", "z", FLOAT, {rows, width});
  EXPECT_EQ(diff(model_bytes(more), model_bytes(relu)), 4) << out << err;
  EXPECT_THAT(out, HasSubstr("the converted model has no output like \"z\""));
  EXPECT_THAT(failures(), IsEmpty());
}

/// Stands for the weights `w` in 8 bits.
std::string quantised_weights(const Floats& weights, float zero = 0) {
  constexpr float step = 0.3F / 127;
  Floats levels = times(weights, 1 / step);
  for (float& level : levels) level = std::round(level);
  return tensor("levels", {width, width}, levels, INT8) + tensor("step", {}, {step}) +
         tensor("zero", {}, {zero}, INT8) +
         node("DequantizeLinear", {"levels", "step", "zero"}, "w");
}

/// A causal attention whose keys have the weights `w`.
struct Attention {
  std::string bytes(const std::string& weights) const {
    Floats is_later(rows * rows);
    for (std::int64_t i = 0; i < rows * rows; ++i) is_later[i] = i % rows > i / rows ? 1 : 0;
    const std::string masking = adds ? tensor("mask", {rows, rows}, times(is_later, mask)) +
                                           node("Add", {"scores", "mask"}, "masked")
                                     : tensor("later", {rows, rows}, is_later, BOOL) +
                                           tensor("mask", {}, {mask}) + cast("mask", "fill", type) +
                                           cast("scores", "held", type) +
                                           node("Where", {"later", "fill", "held"}, "masked");
    const std::string rest =
        gives_scores ? cast("masked", "y", FLOAT)
                     : node("Softmax", {"masked"}, "shares", integer("axis", axis)) +
                           cast("shares", "wide", FLOAT) + node("MatMul", {"wide", "x"}, "y");
    return model_bytes(port("input", "x", FLOAT, {rows, width}) +
                       port("output", "y", FLOAT, {rows, gives_scores ? rows : width}) + weights +
                       node("MatMul", {"x", "w"}, "k") + transpose("k", "keys") +
                       node("MatMul", {"x", "keys"}, "scores") + masking + rest);
  }

  float mask = -1e9F;
  bool adds = false;
  bool gives_scores = false;
  int type = FLOAT;
  int axis = 1;
};

TEST_F(Conversions, ShowSlipsBehindAMaskOfAnySize) {
  const Floats weights = drawn(width * width, 1);
  for (const Attention& form :
       {Attention{}, Attention{.adds = true}, Attention{.gives_scores = true},
        Attention{.mask = -1e6F, .adds = true}, Attention{.mask = -1e20F}}) {
    const std::string original = form.bytes(tensor("w", {width, width}, weights));
    EXPECT_EQ(diff(original, form.bytes(quantised_weights(weights)), "--tolerance 0.1"), 0) << out;
    for (const std::string& wrong :
         {quantised_weights(transposed(weights)), quantised_weights(weights, 3)}) {
      EXPECT_EQ(diff(original, form.bytes(wrong), "--tolerance 10"), 1) << out << err;
      EXPECT_THAT(failures(), ElementsAre("slip w_node")) << out;
      EXPECT_GT(conversion().at("error").as_number(), 0.005);
    }
  }
}

TEST_F(Conversions, MayClampAMaskAndAreNotBlamedForIt) {
  const std::string weights = tensor("w", {width, width}, drawn(width * width, 1));
  const std::string original = Attention().bytes(weights);
  EXPECT_EQ(diff(original, Attention{.mask = -1e4F, .type = HALF}.bytes(weights)), 0) << out << err;
  EXPECT_EQ(diff(original, Attention{.mask = -1e4F, .type = HALF, .axis = 0}.bytes(weights)), 1);
  EXPECT_THAT(failures(), ElementsAre("slip shares_node")) << out;
  EXPECT_EQ(diff(original, Attention{.mask = -2, .type = HALF}.bytes(weights)), 1);
  EXPECT_THAT(failures(), ElementsAre("slip masked_node")) << out;
}

TEST_F(Conversions, CompareIntegersInAll64Bits) {
  const auto model = [](const char* factor, const std::string& rest, int type) {
    return model_bytes(port("input", "x", INT64, {2}) + port("output", "y", type, {2}) +
                       int64s("factor", factor) + node("Mul", {"x", "factor"}, "product") + rest);
  };
  const lowering::Constant ids =
      lowering::constant_from(std::array{1e12, 1e12 + 5}, ElementType::int64, {2});
  folder.write("x.npy", lowering::encode_as_npy(ids));
  const std::string kept = node("Neg", {"product"}, "y");
  const std::string hashed = int64s("size", "97") + node("Mod", {"product", "size"}, "rest") +
                             cast("rest", "real", FLOAT) + node("Sin", {"real"}, "y");
  for (const auto& [rest, type] : {std::pair(kept, INT64), std::pair(hashed, FLOAT)}) {
    const std::string original = model("7000", rest, type);
    EXPECT_EQ(diff(original, original, "--input x=x.npy"), 0) << out << err;
    EXPECT_EQ(diff(original, model("7001", rest, type), "--input x=x.npy"), 1) << out << err;
    EXPECT_THAT(failures(), ElementsAre("slip product_node")) << out;
    EXPECT_THAT(out, HasSubstr("its operand 1 is 7001, where the original's is 7000"));
    EXPECT_GT(conversion().at("error").as_number(), 1e-4);
  }

  const std::string narrow = model_bytes(port("input", "x", INT32, {2}) +
                                         port("output", "y", INT64, {2}) + cast("x", "y", INT64));
  EXPECT_EQ(diff(model("1", kept, INT64), narrow, "--input x=x.npy"), 2) << out;
  EXPECT_THAT(err, HasSubstr("has values that do not fit int32"));
}

TEST_F(Conversions, CompareOutputsInFloat64) {
  const auto model = [](int type) {
    return model_bytes(on_vectors(cast("x", "held", type) + cast("held", "y", DOUBLE), DOUBLE));
  };
  folder.write("x.npy", lowering::encode_as_npy(lowering::constant_from(
                            std::array{1e9 + 0.1, 1e9 + 0.3}, ElementType::float64, {2})));
  const std::string options = "--input x=x.npy --tolerance 1e-12";
  EXPECT_EQ(diff(model(DOUBLE), model(DOUBLE), options), 0) << out << err;
  EXPECT_EQ(diff(model(DOUBLE), model(FLOAT), options), 1) << out << err;
  EXPECT_NEAR(conversion().at("error").as_number(), 3e-10, 1e-12);
}

TEST_F(Conversions, NameAZeroPointThatTheInputsHide) {
  const Floats weights = drawn(width * width, 1);
  // Each row sums to 0, so a shift of all weights changes no result.
  const auto model = [](const std::string& stored) {
    return model_bytes(with_ports(stored + tensor("gain", {width}, Floats(width, 1)) +
                                  node("LayerNormalization", {"x", "gain"}, "centred") +
                                  node("MatMul", {"centred", "w"}, "y")));
  };
  const std::string original = model(tensor("w", {width, width}, weights));
  EXPECT_EQ(diff(original, model(quantised_weights(weights))), 0) << out << err;
  EXPECT_EQ(diff(original, model(quantised_weights(weights, 1))), 1) << out << err;
  EXPECT_THAT(failures(), ElementsAre("slip w_node")) << out;
  EXPECT_THAT(out, HasSubstr("below the original's, as from a wrong zero point"));
}

TEST_F(Conversions, AreNoPassIfAHostStepTakesRoundedFloats) {
  const auto model = [](int type) {
    return model_bytes(port("input", "x", FLOAT, {width}) + port("output", "y", INT64, {width}) +
                       tensor("big", {}, {1e6F}) + int64s("start", "1000000000000") +
                       cast("x", "held", type) + cast("held", "real", FLOAT) +
                       node("Mul", {"real", "big"}, "large") + cast("large", "whole", INT64) +
                       node("Add", {"whole", "start"}, "y"));
  };
  EXPECT_EQ(diff(model(FLOAT), model(FLOAT)), 0) << out << err;
  EXPECT_EQ(diff(model(FLOAT), model(HALF)), 4) << out << err;
  EXPECT_THAT(out, HasSubstr("computes in 64 bits from floats that differ"));
}

TEST_F(Conversions, MayQuantiseMaskedScores) {
  const auto model = [](const std::string& nodes) {
    Floats mask(width);
    mask[0] = mask[1] = -1e9F;
    return model_bytes(with_ports(tensor("mask", {width}, mask) +
                                  node("Add", {"x", "mask"}, "masked") + nodes +
                                  node("Softmax", {"real"}, "y")));
  };
  const std::string levels = tensor("step", {}, {1e9F / 255}) + tensor("zero", {}, {255}, UINT8) +
                             node("QuantizeLinear", {"masked", "step", "zero"}, "q") +
                             node("DequantizeLinear", {"q", "step", "zero"}, "real");
  EXPECT_EQ(diff(model(node("Identity", {"masked"}, "real")), model(levels)), 1) << out << err;
  EXPECT_THAT(failures(), ElementsAre("rounding q_node")) << out;
}

TEST_F(Conversions, MayResizeLevels) {
  const auto model = [](const std::string& nodes) {
    return model_bytes(port("input", "x", FLOAT, {1, 2, 8, 8}) +
                       port("output", "y", FLOAT, {1, 2, 16, 16}) +
                       tensor("scales", {4}, {1, 1, 2, 2}) + nodes);
  };
  const auto resize = [](const char* from, const char* to, const std::string& mode) {
    return node("Resize", {from, "", "scales"}, to,
                attribute("mode", "type: STRING s: '" + mode + "'"));
  };
  const auto on_levels = [&](const std::string& mode) {
    return model(tensor("step", {}, {0.03F}) + tensor("zero", {}, {128}, UINT8) +
                 node("QuantizeLinear", {"x", "step", "zero"}, "q") + resize("q", "large", mode) +
                 node("DequantizeLinear", {"large", "step", "zero"}, "y"));
  };
  const std::string original = model(resize("x", "y", "linear"));
  EXPECT_EQ(diff(original, on_levels("linear"), "--tolerance 0.1"), 0) << out << err;
  EXPECT_EQ(diff(original, on_levels("cubic"), "--tolerance 10"), 1) << out << err;
  EXPECT_THAT(failures(), ElementsAre("slip large_node")) << out;
}

TEST_F(Conversions, NameAnAttributeThatClassesOrRoundedWeightsHide) {
  const Floats weights = drawn(width * width, 1);
  const std::string exact = tensor("w", {width, width}, weights);
  const auto model = [](const char* alpha, const std::string& stored, bool gives_scores) {
    return model_bytes(
        port("input", "x", FLOAT, {rows, width}) + port("output", "class", INT64, {rows, 1}) +
        (gives_scores ? port("output", "y", FLOAT, {rows, width}) : "") + stored +
        node("LeakyRelu", {"x"}, "a", attribute("alpha", fmt::format("type: FLOAT f: {}", alpha))) +
        node("Neg", {"a"}, "b") + node("MatMul", {"b", "w"}, "y") +
        node("ArgMax", {"y"}, "class", integer("axis", 1)));
  };
  for (const bool gives_scores : {true, false}) {
    for (const std::string& stored : {exact, quantised_weights(weights)}) {
      diff(model("0.1", exact, gives_scores), model("0.1001", stored, gives_scores));
      EXPECT_THAT(failures(), ElementsAre("slip a_node")) << out << err;
    }
  }
}

TEST_F(Conversions, NameAnAttributeOfANodeInHalves) {
  const auto model = [](int type, const std::string& middle) {
    return model_bytes(with_ports(cast("x", "a", type) + tensor("ones", {width}, Floats(width, 1)) +
                                  cast("ones", "gain", type) + middle + cast("b", "y", FLOAT)),
                       20);
  };
  const auto gelu = [](const std::string& form) {
    return node("Gelu", {"a"}, "b", attribute("approximate", "type: STRING s: '" + form + "'"));
  };
  const auto norm = [](const std::string& epsilon) {
    return node("LayerNormalization", {"a", "gain"}, "b",
                attribute("epsilon", "type: FLOAT f: " + epsilon));
  };
  for (const auto& [original, wrong] :
       {std::pair{gelu("none"), gelu("tanh")}, {norm("1e-5"), norm("1e-6")}}) {
    EXPECT_EQ(diff(model(FLOAT, original), model(HALF, original)), 0) << out << err;
    diff(model(FLOAT, original), model(HALF, wrong));
    EXPECT_THAT(failures(), ElementsAre("slip b_node")) << out << err;
  }
  // The nearest half is no slip.
  const auto scaled = [](const std::string& fields) {
    return node("Constant", {}, "k", attribute("value", "type: TENSOR t {" + fields + "}")) +
           node("Mul", {"a", "k"}, "b");
  };
  EXPECT_EQ(diff(model(FLOAT, scaled("data_type: 1 float_data: 0.1")),
                 model(HALF, scaled("data_type: 10 int32_data: 11878"))),
            0)
      << out << err;
  EXPECT_EQ(diff(model(FLOAT, norm("1e-5")), model(HALF, norm("1.00136e-5"))), 0) << out << err;
}

TEST_F(Conversions, BlameOnlyTheFirstNodeWithAWrongShape) {
  const auto model = [](float overlap) {
    return model_bytes(port("input", "x", FLOAT, {1, 1, 2}) + port("output", "y", INT64, {-1, 3}) +
                       port("output", "z", INT64, {-1, 3}) + int64s("most", "5") +
                       tensor("boxes", {1, 2, 4}, {0, 0, 1, 1, 0, 0, 1, 2}) +
                       tensor("overlap", {1}, {overlap}) +
                       node("NonMaxSuppression", {"boxes", "x", "most", "overlap"}, "y") +
                       node("Neg", {"y"}, "z"));
  };
  EXPECT_EQ(diff(model(0.25F), model(0.75F)), 1) << out << err;
  EXPECT_THAT(failures(), ElementsAre("slip y_node")) << out;
  EXPECT_THAT(out, HasSubstr("(NonMaxSuppression): its operand 3 is 0.75"));
  EXPECT_THAT(out, HasSubstr("is int64[2,3], where the original's is int64[1,3]"));
}

TEST_F(Conversions, TellALargeGainAsAFactor) {
  const auto model = [](const char* op) { return model_bytes(with_ports(node(op, {"x"}, "y"))); };
  EXPECT_EQ(diff(model("Identity"), model("Neg")), 1) << err;
  EXPECT_THAT(out, HasSubstr("every result is -1 times the wanted value"));
}

TEST_F(Conversions, RunOnGl) {
  const auto model = [](const char* op) {
    return model_bytes(with_ports(node(op, {"x"}, "a") + node("Neg", {"a"}, "y")));
  };
  EXPECT_EQ(diff(model("Relu"), model("Relu"), "--engines gl"), 0) << out << err;
  EXPECT_EQ(diff(model("Relu"), model("Abs"), "--engines gl"), 1) << out << err;
  EXPECT_THAT(failures(), ElementsAre("slip a_node"));
}

TEST_F(Conversions, RefuseBadUsage) {
  ASSERT_EQ(diff({}), 0) << err;
  const std::vector<std::pair<std::string, std::string>> refusals{
      {"a.onnx r.json", "not one of each"},
      {"r.json r.json --tolerance 1", "are for two .onnx files"},
      {"a.onnx b.onnx --tolerance 0", "above 0"},
      {"a.onnx b.onnx --engines cpu,gl", "one engine"},
      {"a.onnx none.onnx", "none.onnx"},
      {"a.onnx b.onnx --html b.onnx", "already uses"}};
  for (const auto& [arguments, reason] : refusals) {
    EXPECT_EQ(lockstep("diff " + arguments), 2) << arguments;
    EXPECT_THAT(err, HasSubstr(reason));
  }
  const std::string two_inputs =
      with_ports(port("input", "m", FLOAT, {1}) + node("Add", {"x", "m"}, "y"));
  EXPECT_EQ(diff(Network().bytes(), model_bytes(two_inputs)), 2);
  EXPECT_THAT(err, HasSubstr("the original has no input like \"m\""));
}

}  // namespace
}  // namespace lockstep::test
