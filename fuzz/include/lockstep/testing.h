#pragma once

// The fuzzer and the checker, for your own kernels and tensors. It needs no test framework;
// <lockstep/gtest.h> wraps it for GoogleTest.

#include <lockstep/allowed.h>
#include <lockstep/engine.h>
#include <lockstep/operand.h>

namespace lockstep::fuzz {

/// One element of an op's result, as its definition reads. Arithmetic on `Allowed` derives the
/// error bound as it goes; a plain `double` must be met exactly.
using KernelReference =
    std::function<Allowed(const Operands& in, const Index& at, const Dict& attributes)>;

/// What `fuzz_kernel` generates.
struct KernelFuzzOptions {
  std::int64_t cases = 1000;
  std::int64_t seed = 1;
  /// Of the first operand.
  int min_rank = 0;
  int max_rank = Shape::max_rank;
  /// The other operands' shapes, given the first one's. If it is left out, shapes that broadcast
  /// are tried until the op takes them.
  std::function<std::vector<Shape>(const Shape& first)> other_shapes;
  /// A list of values to try for each attribute. One without a list keeps its default.
  Dict attributes;
  /// Most values are drawn from this range; the rest are whole, extreme or special.
  double low = -4;
  double high = 4;
  /// Engine settings to fix. The others are varied: poison, stage, storage, tiny textures.
  Dict settings;
};

/// What came of it.
struct KernelReport {
  /// The cases that passed, before any failure.
  std::int64_t passed = 0;
  /// Empty if all is well. Otherwise what is wrong, and the smallest case that shows it; or that
  /// too few cases proved anything.
  std::string failure;
};

/// Runs generated cases around `op` until one fails, and shrinks that one. Throws
/// InvalidArgument if it finds no operands that the op takes.
KernelReport fuzz_kernel(const EngineFactory& engines, const Op& op,
                         const KernelReference& reference, const KernelFuzzOptions& options = {});

/// Empty if abs(got - wanted) <= atol + rtol * abs(wanted) everywhere. Otherwise the worst element,
/// what the wrong ones have in common, and a map of them. NaN matches only NaN.
std::string differences(const HostTensor& got, const HostTensor& wanted, double rtol, double atol);

}  // namespace lockstep::fuzz
