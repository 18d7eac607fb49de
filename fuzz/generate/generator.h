#pragma once

#include "fuzz/case/case.h"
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

  /// What the engines have declared, so that no time goes on cases that would not be checked.
  std::function<bool(const Op&, const OperandSpecs&, const std::any& options)> takes;
  /// As `Backend::adapt`, for them all.
  std::function<void(const Op&, Proposal&, Rng&)> adapt;
  /// One case in so many has real sizes. 0 is for ops whose cost is not known.
  std::int64_t real_period = 31;
  /// Whether any engine may compile, and whether the user has had every case compiled.
  bool has_compiler = false;
  bool compiles_all = false;
  /// Whether any engine builds programs for the shapes and chains that it meets.
  bool builds_programs = false;
  /// Whether the first cases reach every op, kernel path and edge by plan.
  bool has_opening = false;
  /// As `Backend::examples`, of them all.
  std::span<const Case> examples;
};

/// Case `index` of the campaign `seed`, which `build` makes from RapidCheck's random numbers.
Case draw_case(std::int64_t seed, std::int64_t index,
               const std::function<Case(const rc::Random&)>& build);

/// Whether the case at this index has more elements than a float can count. It takes most of the
/// memory that a worker should have.
constexpr bool is_huge_case(std::int64_t index) { return index % 39'989 == 3'000; }

/// A case with steps. It depends on nothing but the arguments.
Case generate_case(const GeneratorConfig& config, std::int64_t seed, std::int64_t index);

/// Whether the op is a function of one or two floats, element by element.
bool can_be_swept(const Op& op);

/// A sweep is one step of the op on floats of every exponent and both signs, special values, the
/// places where approximations change or cancel, and a dense sample of its domain. Two operands are
/// crossed.
Case sweep_case(const Op& op);

}  // namespace lockstep::fuzz
