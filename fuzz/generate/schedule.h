#pragma once

// Which kind of case each index of a campaign has.
//
// A campaign opens with a plan, in an order that its seed gives: each op, each example in
// cases/paths/, and a shape at each edge. The plan takes every other usual case until it is done.
// The other kinds come at fixed periods, which schedule.cpp has. Most networks are compiled only on
// an engine that builds no programs, since a GL compile takes as long as hundreds of cases.

#include <variant>

#include "fuzz/generate/generator.h"

namespace lockstep::fuzz {

/// Large cases cost tens of usual ones, or thousands, so a campaign has them on a schedule.
enum class Scale : std::uint8_t {
  usual,
  /// Several layers with weights, to be compiled.
  network,
  /// The same, but not where that builds programs.
  quick_network,
  /// A layer or two at the sizes that networks have.
  real,
  /// The same with a call that comes again, which engines then specialise.
  repeated,
  /// One axis lies beside a threshold that is too far out for a usual case.
  long_axis,
  /// One operand has more elements than a float32 can count.
  huge,
};

constexpr bool is_network(Scale scale) {
  return scale == Scale::network || scale == Scale::quick_network;
}

struct Slot {
  Scale scale = Scale::usual;
  /// Set for a case that has programs built for it alone. That takes as long as hundreds of usual
  /// cases do, so several such cases in a row share one design, and differ in their values.
  std::optional<std::int64_t> design;
  /// The opening cases reach everything by plan. Each has an op, an engine's example of kernel
  /// paths, or the shape of an edge.
  std::variant<std::monostate, const Op*, const Case*, Shape> aim;
};

Slot slot_of(const GeneratorConfig& config, std::int64_t seed, std::int64_t index);

}  // namespace lockstep::fuzz
