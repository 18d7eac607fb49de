#include "tools/bench/workloads.h"

#include <cmath>

namespace lockstep::bench {
namespace {

using std::int64_t;

class Program {
 public:
  std::string input(const Shape& shape, double range = 1) {
    const auto number = std::ssize(case_.inputs);
    return case_.inputs
        .emplace_back(
            fuzz::Input{"x" + std::to_string(number), {shape}, fuzz::Random{number, -range, range}})
        .name;
  }

  std::string step(const std::string& op, const std::vector<std::string>& operands,
                   const Dict& attributes = {}) {
    return case_.steps
        .emplace_back(
            fuzz::Step{op, operands, attributes, "y" + std::to_string(case_.steps.size())})
        .out;
  }

  fuzz::Case take() { return std::move(case_); }

 private:
  fuzz::Case case_;
};

fuzz::Case one_op(const std::string& op, const std::vector<Shape>& shapes,
                  const Dict& attributes = {}) {
  Program program;
  std::vector<std::string> operands;
  operands.reserve(shapes.size());
  for (const Shape& shape : shapes) operands.push_back(program.input(shape));
  program.step(op, operands, attributes);
  return program.take();
}

Workload scalable(const std::string& name, const std::string& op, const std::vector<Shape>& shapes,
                  const Dict& attributes = {}) {
  return {name, [=](int64_t scale) {
            std::vector<Shape> scaled = shapes;
            for (Shape& shape : scaled) {
              // A batch of matrices grows on both sides.
              if (&shape == scaled.data() || (op == "matmul" && shape.rank() == 3))
                shape = shape.with(0, shape[0] * scale);
            }
            return one_op(op, scaled, attributes);
          }};
}

fuzz::Case chain(int64_t scale) {
  Program program;
  const Shape shape{2048 * scale, 2048};
  program.step(
      "exp",
      {program.step("relu", {program.step("add", {program.input(shape), program.input(shape)})})});
  return program.take();
}

/// MobileNetV1 at 224x224, with weights that keep the activations' scale.
fuzz::Case mobilenet(int64_t batch) {
  Program program;
  const auto weights = [&](const Shape& shape, int64_t fan_in) {
    return program.input(shape, std::sqrt(6.0 / static_cast<double>(fan_in)));
  };
  std::string x = program.input({batch, 224, 224, 3});
  const auto layer = [&](const char* op, const Shape& filter, int64_t fan_in, int64_t outputs,
                         int stride) {
    x = program.step(
        op, {x, weights(filter, fan_in), program.input({outputs}, 0.1)},
        {{"strides", List{stride, stride}}, {"padding", "same"}, {"activation", "relu6"}});
  };
  layer("conv2d", {3, 3, 3, 32}, 27, 32, 2);
  int64_t channels = 32;
  for (const auto& [outputs, stride] : {std::pair{64, 1},
                                        {128, 2},
                                        {128, 1},
                                        {256, 2},
                                        {256, 1},
                                        {512, 2},
                                        {512, 1},
                                        {512, 1},
                                        {512, 1},
                                        {512, 1},
                                        {512, 1},
                                        {1024, 2},
                                        {1024, 1}}) {
    layer("depthwise_conv2d", {3, 3, channels, 1}, 9, channels, stride);
    layer("conv2d", {1, 1, channels, outputs}, channels, outputs, 1);
    channels = outputs;
  }
  x = program.step("avg_pool", {x}, {{"window", List{7, 7}}});
  x = program.step("reshape", {x}, {{"shape", List{batch, channels}}});
  program.step("matmul", {x, weights({channels, 1000}, channels), program.input({1000}, 0.1)});
  return program.take();
}

}  // namespace

const std::vector<Workload>& workloads() {
  static const Dict same{{"padding", "same"}};
  static const std::vector<Workload> all{
      scalable("matmul256", "matmul", {{256, 256}, {256, 256}}),
      scalable("matmul512", "matmul", {{512, 512}, {512, 512}}),
      scalable("matmul1024", "matmul", {{1024, 1024}, {1024, 1024}}),
      {"vecmat",
       [](int64_t scale) {
         return one_op("matmul", {{1, 4096 * scale}, {4096 * scale, 1024}});
       }},
      scalable("bmm", "matmul", {{12, 197, 64}, {12, 64, 197}}),
      scalable("conv3x3", "conv2d", {{1, 56, 56, 64}, {3, 3, 64, 64}}, same),
      scalable("pointwise", "conv2d", {{1, 57, 57, 127}, {1, 1, 127, 128}}, same),
      scalable("depthwise", "depthwise_conv2d", {{1, 112, 112, 32}, {3, 3, 32, 1}}, same),
      scalable("maxpool", "max_pool", {{1, 112, 112, 64}},
               same.overlaid({{"window", List{3, 3}}, {"strides", List{2, 2}}})),
      {"chain", chain},
      scalable("sum", "sum", {{2048, 2048}}),
      scalable("softmax", "softmax", {{512, 1000}}),
      scalable("transpose", "transpose", {{1024, 1024}}),
      {"mobilenet", mobilenet},
      {"cold_unary",
       [](int64_t i) {
         return one_op("exp", {{3 + i, 5 + 2 * i}});
       },
       true},
      {"cold_matmul",
       [](int64_t i) {
         return one_op("matmul", {{4 + i, 7 + i}, {7 + i, 9 + i}});
       },
       true},
      {"cold_conv",
       [](int64_t i) {
         return one_op("conv2d", {{1, 5 + i, 6 + i, 3 + i}, {3, 3, 3 + i, 4 + i}}, same);
       },
       true},
  };
  return all;
}

}  // namespace lockstep::bench
