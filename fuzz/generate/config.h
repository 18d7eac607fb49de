#pragma once

#include "fuzz/reference/entry.h"

namespace lockstep::fuzz {

/// What generated cases are aimed at.
struct GeneratorConfig {
  /// The ops under test. Every case holds one; simple producers may feed it.
  std::vector<std::string> targets;
  /// Settings that the user has fixed. Every case carries them, and varies only the others.
  Dict settings;
  /// The engines' declarations under a case's settings.
  std::function<std::vector<EngineInfo>(const Dict& settings)> describe;

  const OpTable* ops = &builtin_ops();
  const OpEntries* entries = &builtin_entries();

  /// What the engines have declared, so that no time goes on cases that would not be judged.
  std::function<bool(const Op&, const OperandSpecs&, const std::any& options)> takes;
  /// As `Backend::adapt`, for them all.
  std::function<void(const Op&, Proposal&, Rng&)> adapt;
  /// One case in so many has real sizes. 0 is for ops whose cost is not known.
  std::int64_t real_period = 31;
  /// Whether any engine may compile, and whether the user has had every case compiled.
  bool has_compiler = false;
  bool compiles_all = false;
};

/// Large cases cost tens of usual ones, or thousands, so a campaign has them on a schedule.
enum class Scale : std::uint8_t {
  usual,
  /// Several layers with weights, to be compiled.
  network,
  /// The same, but not where that builds programs.
  quick_network,
  /// A layer or two at the sizes that networks have.
  real,
  /// One axis lies beside a threshold that is too far out for a usual case.
  long_axis,
  /// One operand has more elements than a float32 can count.
  huge,
};

constexpr bool is_network(Scale scale) {
  return scale == Scale::network || scale == Scale::quick_network;
}

}  // namespace lockstep::fuzz
