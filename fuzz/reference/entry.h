#pragma once

// All that the harness knows of an op.

#include <lockstep/graph.h>
#include <lockstep/operand.h>
#include <lockstep/options.h>

#include "fuzz/reference/shape_rng.h"

namespace lockstep::fuzz {

/// What a step must give. It refers to the step's operands and options.
struct Expected {
  Index sizes;
  DType dtype;
  std::function<Allowed(const Index&)> at;
  /// Set for a fused op, whose activation may magnify an absolute error in its sum.
  std::function<Allowed(const Index&, double error)> with_sum_off_by;
  /// The same op's true sum of products.
  std::function<double(const Index&)> before_activation;
  /// Set if the elements along this axis are worked out together. To ask for them line after line
  /// then takes the least memory.
  std::optional<int> line_axis;
};

/// What else an element may be on an engine that is only as accurate as GLSL ES demands.
using GlslBound = std::function<Allowed(const Index& at, const Allowed& strict)>;

/// Where an op's results are neither special nor saturated. The generator draws mostly from it.
struct Domain {
  double low = -4;
  double high = 4;
  /// How much more often than others the op meets data with a large offset, and masked data.
  double offsets = 1;
  double masks = 1;
};

/// A valid call of an op, as yet without values.
struct Proposal {
  OperandSpecs operands;
  std::any options = NoOptions{};
  /// For operands whose values have a range of their own, by position.
  std::map<std::size_t, Domain> domains;
};

/// A function of `Subject` and of an op's options, which it may take as their own struct.
template <class Result, class Subject>
struct WithOptions : std::function<Result(const Subject&, const std::any&)> {
  using Untyped = std::function<Result(const Subject&, const std::any&)>;

  WithOptions() = default;
  WithOptions(auto function) : Untyped(untyped(std::function(std::move(function)))) {}

 private:
  static Untyped untyped(Untyped function) { return function; }
  template <class Given, class Options>
  static Untyped untyped(std::function<Given(const Subject&, const Options&)> function) {
    return [function](const Subject& subject, const std::any& options) -> Result {
      return function(subject, std::any_cast<const Options&>(options));
    };
  }
};

/// What an op's long sums are made of, which says how it is probed.
enum class Summands : std::uint8_t {
  none,
  /// Of its first operand.
  elements,
  /// Of its first two.
  products,
  exponentials,
  /// Distances from the mean of the last axes, and their squares.
  moments,
};

struct OpEntry {
  /// The error bound in words, for the op reference.
  std::string bound;
  /// The op as its definition reads, in float64, with no thought for speed and none of the engines'
  /// shape code. It derives the bound, and carries ranges: what it allows covers each choice of
  /// operands that they allow. So it reads an operand as `in[0](at)`, computes with `Allowed` and
  /// `Sum`, and gives `Allowed::anything` where it cannot carry a range.
  WithOptions<Expected, Operands> reference;
  /// Proposes a valid call. Without one, the op is elementwise and has no attributes.
  std::function<Proposal(ShapeRng&)> recipe;
  /// The terms behind each element of the result, which keeps generated cases quick. Without one,
  /// there is one.
  WithOptions<std::int64_t, OperandSpecs> cost;
  Domain domain;
  /// Left out where GLSL ES is no looser.
  WithOptions<GlslBound, Operands> glsl;
  /// Chooses the probes of a long sum. The reference must total such a sum with `in.summing`.
  Summands summands = Summands::none;
  /// The terms of its longest sum, where that is not its cost.
  WithOptions<std::int64_t, OperandSpecs> longest_sum;
  /// Whether a ProductTable makes its terms cheap for the reference.
  bool has_tables = false;
  /// Goes up when its bound or our kernels' rounding changes, so that baselines see no drift in
  /// that.
  std::int64_t revision = 1;

  std::int64_t terms(const OperandSpecs& operands, const std::any& options) const {
    return cost ? cost(operands, options) : 1;
  }
  std::int64_t terms_of_longest_sum(const OperandSpecs& operands, const std::any& options) const {
    return longest_sum ? longest_sum(operands, options) : terms(operands, options);
  }
};

using OpEntries = std::map<std::string, OpEntry, std::less<>>;

const OpEntries& builtin_entries();

/// Throws InvalidArgument for a graph with more work than the reference takes on.
void check_work(const Graph& graph, const OpEntries& entries = builtin_entries());

}  // namespace lockstep::fuzz
