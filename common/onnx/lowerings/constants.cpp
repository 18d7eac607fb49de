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
  const std::vector<Wide> values =
      is_integer ? std::vector<Wide>(given.integers.begin(), given.integers.end())
                 : std::vector<Wide>(given.numbers.begin(), given.numbers.end());
  require(name.ends_with('s') || values.size() == 1, "the attribute {} has the wrong type", name);
  return n.builder.constant(is_integer ? ElementType::int64 : ElementType::float32,
                            name.ends_with('s') ? Shape{std::ssize(values)} : Shape(),
                            [&](std::int64_t i) { return values[i]; });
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

/// `T` is the type in which to count.
template <class T>
Wire range_in(const Site& n) {
  const auto operand = [&](std::size_t position) {
    return static_cast<T>(n.builder.true_values(reshaped(n[position], {}))[0]);
  };
  const T start = operand(0);
  const T step = operand(2);
  const T count = std::max<T>(std::ceil((operand(1) - start) / step), 0);
  require(step != 0 && count <= INT32_MAX, "the range has no end");
  return constant(n[0], n[0].type, {static_cast<std::int64_t>(count)},
                  [&](std::int64_t i) { return start + static_cast<T>(i) * step; });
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
    const ElementType type = n.type("output_datatype", ElementType::float32);
    const Wire window = constant(n[0], type == ElementType::float64 ? type : ElementType::float32,
                                 integers_of(n[0]), [&](std::int64_t i) {
                                   const double x = step * static_cast<double>(i);
                                   return a0 - a1 * std::cos(x) + a2 * std::cos(2 * x);
                                 });
    return converted(window, type);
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
  table["Range"] = [](const Site& n) {
    return n[0].is_float() ? range_in<double>(n) : range_in<Wide>(n);
  };
  table["EyeLike"] = lower_eye_like;
  table["HannWindow"] = cosine_window(0.5, 0.5, 0);
  table["HammingWindow"] = cosine_window(25.0 / 46, 21.0 / 46, 0);
  table["BlackmanWindow"] = cosine_window(0.42, 0.5, 0.08);
}

}  // namespace lockstep::lowering
