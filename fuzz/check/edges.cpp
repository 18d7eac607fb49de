#include "fuzz/check/edges.h"

#include <set>

#include "common/base/collect.h"

namespace lockstep::fuzz {
namespace {

struct ShapeEdge {
  const char* name;
  bool (*holds)(const Shape&);
};

template <int Rows, int Columns>
bool has_parities(const Shape& shape) {
  return shape.rank() >= 2 && shape[-2] % 2 == Rows && shape[-1] % 2 == Columns;
}

constexpr auto common_edges = std::to_array<ShapeEdge>({
    {"rank 0", [](const Shape& shape) { return shape.rank() == 0; }},
    {"rank 6", [](const Shape& shape) { return shape.rank() == Shape::max_rank; }},
    {"empty", [](const Shape& shape) { return shape.elements() == 0; }},
    {"one row", [](const Shape& shape) { return shape.rank() >= 2 && shape[-2] == 1; }},
    {"one column", [](const Shape& shape) { return shape.rank() >= 1 && shape[-1] == 1; }},
    {"even by even", has_parities<0, 0>},
    {"even by odd", has_parities<0, 1>},
    {"odd by even", has_parities<1, 0>},
    {"odd by odd", has_parities<1, 1>},
    {"32 by 32 or more",
     [](const Shape& shape) { return shape.rank() >= 2 && std::min(shape[-2], shape[-1]) >= 32; }},
    {"a multiple of 128",
     [](const Shape& shape) {
       return shape.elements() > 0 && shape.rank() >= 1 && shape[-1] % 128 == 0;
     }},
    {"above 2^16 elements", [](const Shape& shape) { return shape.elements() > 1 << 16; }},
    {"above 2^20 elements", [](const Shape& shape) { return shape.elements() > 1 << 20; }},
    {"above 2^24 elements",
     [](const Shape& shape) { return shape.elements() > float_counting_limit; }},
});

std::string name_beside(const Threshold& threshold, int offset) {
  return threshold.name + (offset == 0 ? "" : offset < 0 ? "-1" : "+1");
}

}  // namespace

std::vector<Shape> shapes_at_edges(const std::vector<Threshold>& thresholds) {
  std::vector<Shape> shapes{
      {},     {2, 1, 2, 3, 2, 2}, {2, 0},     {1, 5},      {5, 1}, {2, 3}, {3, 2},
      {3, 3}, {33, 128},          {3, 21847}, {1025, 1027}};
  std::set<std::int64_t> sizes;
  for (const Threshold& threshold : thresholds)
    sizes.insert(
        {std::max<std::int64_t>(threshold.size - 1, 0), threshold.size, threshold.size + 1});
  for (const std::int64_t size : sizes) {
    if (size <= 1 << 20) shapes.push_back({size});
  }
  return shapes;
}

std::vector<std::string> edge_names(const std::vector<Threshold>& thresholds) {
  auto names = collect<std::string>(common_edges, &ShapeEdge::name);
  for (const Threshold& threshold : thresholds) {
    for (const int offset : {-1, 0, 1}) names.push_back(name_beside(threshold, offset));
  }
  return names;
}

void count_edges(const OperandSpecs& operands, const TensorSpec& result,
                 const std::vector<Threshold>& thresholds, Counts& counts) {
  const auto any_shape = [&](auto holds) {
    return holds(result.shape) || std::ranges::any_of(operands, [&](const auto& operand) {
             return operand && holds(operand->shape);
           });
  };
  for (const ShapeEdge& edge : common_edges) {
    if (any_shape(edge.holds)) ++counts[edge.name];
  }
  for (const Threshold& threshold : thresholds) {
    for (const int offset : {-1, 0, 1}) {
      const std::int64_t size = threshold.size + offset;
      if (std::ssize(operands) == size ||
          any_shape([&](const Shape& shape) { return std::ranges::count(shape, size) > 0; })) {
        ++counts[name_beside(threshold, offset)];
      }
    }
  }
}

}  // namespace lockstep::fuzz
