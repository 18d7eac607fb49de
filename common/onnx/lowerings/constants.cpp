// Ops whose results are known when a model is imported.

#include <numbers>

#include "common/onnx/lowerings/lowerings.h"

namespace lockstep::lowering {
namespace {

Wire lower_constant(const Site& n) {
  require(n.attributes.size() == 1, "it must have one attribute");
  const auto& [name, given] = *n.attributes.begin();
  if (given.tensor) return n.builder.constant(*given.tensor);
  require(name.starts_with("value_int") || name.starts_with("value_float"),
          "lockstep lacks the attribute {}", quote(name));
  const bool is_integer = name.starts_with("value_int");
  const std::vector<double> values =
      is_integer ? std::vector<double>(given.integers.begin(), given.integers.end())
                 : given.numbers;
  return n.builder.constant(
      constant_from(values, is_integer ? ElementType::int64 : ElementType::float32,
                    name.ends_with('s') ? Shape{std::ssize(values)} : Shape()));
}

Wire lower_constant_of_shape(const Site& n) {
  const std::optional<Constant>& value = n.attribute("value").tensor;
  const Wire one = value ? n.builder.constant(*value) : n[0].as(ElementType::float32).like(0);
  return expanded(reshaped(one, {}), integers_of(n[0]));
}

Wire lower_shape(const Site& n) {
  const std::int64_t rank = n[0].rank();
  const auto place = [&](std::int64_t given) {
    return std::clamp<std::int64_t>(given < 0 ? given + rank : given, 0, rank);
  };
  const std::int64_t start = place(n.integer("start", 0));
  const std::int64_t end = std::max(place(n.integer("end", rank)), start);
  return constant(n[0], ElementType::int64, {end - start},
                  [&](std::int64_t i) { return n[0].size(start + i); });
}

Wire lower_range(const Site& n) {
  const double start = number_of(n[0]);
  const double step = number_of(n[2]);
  const double count = std::max(std::ceil((number_of(n[1]) - start) / step), 0.0);
  require(count <= INT32_MAX, "the range has no end");
  return constant(n[0], n[0].type, {static_cast<std::int64_t>(count)},
                  [&](std::int64_t i) { return start + static_cast<double>(i) * step; });
}

Wire lower_eye_like(const Site& n) {
  const Wire diagonal = iota(n[0], n[0].size(0), 0, 2) + n.integer("k", 0);
  return held_as(binary("equal", diagonal, iota(n[0], n[0].size(1))), n.type("dtype", n[0].type));
}

/// a0 - a1 cos(x) + a2 cos(2x), over one period.
Lowering cosine_window(double a0, double a1, double a2) {
  return [=](const Site& n) {
    const double size = number_of(n[0]);
    const double step = 2 * std::numbers::pi / (n.flag("periodic", true) ? size : size - 1);
    const Wire window =
        constant(n[0], ElementType::float32, integers_of(n[0]), [&](std::int64_t i) {
          const double x = step * static_cast<double>(i);
          return a0 - a1 * std::cos(x) + a2 * std::cos(2 * x);
        });
    return converted(window, n.type("output_datatype", ElementType::float32));
  };
}

}  // namespace

void add_constants(Lowerings& table) {
  table["Constant"] = lower_constant;
  table["ConstantOfShape"] = lower_constant_of_shape;
  table["Shape"] = lower_shape;
  table["Size"] = [](const Site& n) {
    return n[0].as(ElementType::int64).like(static_cast<double>(n[0].shape().elements()));
  };
  table["Range"] = lower_range;
  table["EyeLike"] = lower_eye_like;
  table["HannWindow"] = cosine_window(0.5, 0.5, 0);
  table["HammingWindow"] = cosine_window(25.0 / 46, 21.0 / 46, 0);
  table["BlackmanWindow"] = cosine_window(0.42, 0.5, 0.08);
}

}  // namespace lockstep::lowering
