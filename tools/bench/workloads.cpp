#include <cmath>

#include "tools/bench/measure.h"

namespace lockstep::bench {
namespace {

using std::int64_t;

/// Listed, so that drawing its values is never part of a time.
Graph::Id add_input(Graph& graph, const Shape& shape, double range = 1, bool is_constant = false) {
  const Graph::Input drawn{"", {shape}, Graph::Random{std::ssize(graph.inputs()), -range, range}};
  return graph.add_input({"", drawn.spec, drawn.values(), Graph::none, is_constant});
}

Graph one_op(const std::string& op, const std::vector<Shape>& shapes, const Dict& attributes = {}) {
  Graph graph;
  Graph::Step step{op, {}, attributes};
  for (const Shape& shape : shapes) {
    const bool is_filter = op.ends_with("conv2d") && !step.operands.empty();
    step.operands.push_back(add_input(graph, shape, 1, is_filter));
  }
  graph.add_output(graph.add_step(step));
  return graph;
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

Graph chain(int64_t scale) {
  Graph graph;
  const Shape shape{2048 * scale, 2048};
  const Graph::Id total =
      graph.add_step({"add", {add_input(graph, shape), add_input(graph, shape)}});
  graph.add_output(graph.add_step({"exp", {graph.add_step({"relu", {total}})}}));
  return graph;
}

/// MobileNetV1 at 224x224, with weights that keep the activations' scale.
Graph mobilenet(int64_t batch) {
  Graph graph;
  const auto weights = [&](const Shape& shape, int64_t fan_in) {
    return add_input(graph, shape, std::sqrt(6.0 / static_cast<double>(fan_in)), true);
  };
  Graph::Id x = add_input(graph, {batch, 224, 224, 3});
  const auto layer = [&](const char* op, const Shape& filter, int64_t fan_in, int64_t outputs,
                         int stride) {
    x = graph.add_step(
        {op,
         {x, weights(filter, fan_in), add_input(graph, {outputs}, 0.1, true)},
         {{"strides", List{stride, stride}}, {"padding", "same"}, {"activation", "relu6"}}});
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
  x = graph.add_step({"avg_pool", {x}, {{"window", List{7, 7}}}});
  x = graph.add_step({"reshape", {x}, {{"shape", List{batch, channels}}}});
  graph.add_step(
      {"matmul", {x, weights({channels, 1000}, channels), add_input(graph, {1000}, 0.1, true)}});
  graph.add_final_outputs();
  return graph;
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
