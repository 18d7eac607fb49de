#include "engine_cpu/kernels/kernels.h"
#include "engine_cpu/lanes.h"

namespace lockstep::cpu {
namespace {

using std::int32_t;

auto test(auto expression) { return elementwise(lanes<bool, float>(expression)); }

auto comparison(auto compare) {
  return elementwise(each<bool, float, float>(compare), each<bool, int32_t, int32_t>(compare),
                     each<bool, bool, bool>(compare));
}

auto connective(auto combine) { return elementwise({}, {}, each<bool, bool, bool>(combine)); }

template <class T>
BlockFunction choice() {
  return each<T, bool, T, T>([](bool condition, T a, T b) { return condition ? a : b; });
}

template <class To, class From>
To converted(From x) {
  if constexpr (std::same_as<From, float> && std::same_as<To, int32_t>) {
    return std::isnan(x) ? 0 : static_cast<To>(std::clamp<double>(x, INT32_MIN, INT32_MAX));
  } else {
    return static_cast<To>(x);
  }
}

Array cast(Workspace& workspace, const Args& args) {
  Array x = args[0];
  if (x.dtype == args.result.dtype) return x;
  const BlockFunction convert = with_element_type(x.dtype, [&]<class From>(From) {
    return with_element_type(args.result.dtype, []<class To>(To) {
      return each<To, From>([](From value) { return converted<To>(value); });
    });
  });
  return map_blocks(workspace, args.all(), args.result.dtype, convert);
}

}  // namespace

void add_logic_kernels(Kernels& kernels) {
  kernels["is_nan"] = test([](Floats x) { return x.isNaN(); });
  kernels["is_inf"] = test([](Floats x) { return x.isInf(); });
  kernels["is_finite"] = test([](Floats x) { return x.isFinite(); });
  kernels["equal"] = comparison(std::equal_to{});
  kernels["not_equal"] = comparison(std::not_equal_to{});
  kernels["less"] = comparison(std::less{});
  kernels["less_equal"] = comparison(std::less_equal{});
  kernels["greater"] = comparison(std::greater{});
  kernels["greater_equal"] = comparison(std::greater_equal{});
  kernels["logical_not"] = elementwise({}, {}, each<bool, bool>(std::logical_not{}));
  kernels["logical_and"] = connective(std::logical_and{});
  kernels["logical_or"] = connective(std::logical_or{});
  kernels["logical_xor"] = connective(std::not_equal_to{});
  kernels["where"] = elementwise(choice<float>(), choice<int32_t>(), choice<bool>());
  kernels["cast"] = cast;
}

}  // namespace lockstep::cpu
