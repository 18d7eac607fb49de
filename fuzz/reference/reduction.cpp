#include "fuzz/reference/families.h"

namespace lockstep::fuzz {
namespace {

using Values = std::vector<double>;
using Fold = std::function<Allowed(const Values&, DType)>;

/// Each element of the result is `fold` of the values that differ only on the reduced axes.
Expected reduce(const Operand& x, const ReduceOptions& options, const Fold& fold) {
  std::array<bool, Shape::max_rank> reduced{};
  reduced.fill(!options.axes);
  for (const std::int64_t axis : options.axes.value_or(Dims{})) {
    reduced.at(axis < 0 ? axis + x.rank() : axis) = true;
  }
  Index sizes;
  Index span;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!reduced.at(axis) || options.keep_dims) sizes.push(reduced.at(axis) ? 1 : x.sizes[axis]);
    span.push(reduced.at(axis) ? x.sizes[axis] : 1);
  }
  const auto element = [=, &x](const Index& at) {
    Values values;
    for_each_index(span, [&](Index source) {
      for (int axis = 0, kept = 0; axis < x.rank(); ++axis) {
        if (!reduced.at(axis)) source[axis] = at[options.keep_dims ? axis : kept++];
      }
      values.push_back(x.at(source));
    });
    return fold(values, x.dtype);
  };
  return {sizes, x.dtype, element};
}

Reference reduction(const char* bound, const Fold& fold, Domain domain = {}) {
  const auto evaluate = [fold](const Operands& in, const ReduceOptions& options) {
    return reduce(in[0], options, fold);
  };
  return define_reference<ReduceOptions>(bound, evaluate, domain);
}

Allowed sum(const Values& values, DType dtype) {
  if (dtype == DType::int32) {
    std::int64_t total = 0;
    for (const double value : values) total += static_cast<std::int64_t>(value);
    return wrapped(total);
  }
  Sum total;
  for (const double value : values) total.add(value);
  return total.total();
}

}  // namespace

void add_reduction_references(References& references) {
  references["sum"] = reduction("a sum", sum);
}

}  // namespace lockstep::fuzz
