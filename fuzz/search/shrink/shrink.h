#pragma once

#include <chrono>

#include "fuzz/judge/finding.h"
#include "fuzz/ops/entry.h"

namespace lockstep::fuzz {

class ModelTools;

struct Shrunk {
  Case test_case;
  Finding finding;
  /// Some cases on the way that have the op, and passed.
  std::vector<Case> near_misses;
  /// Whether time ran out first.
  bool is_unfinished = false;
};

struct ShrinkOptions {
  /// After this long, the smallest case so far is the answer.
  std::chrono::duration<double> time_limit = std::chrono::seconds(60);
  const OpEntries* entries = &builtin_entries();
  /// What a finding must be besides, so that shrinking cannot slide to a lesser fault.
  std::function<bool(const Finding&)> keeps = [](const Finding&) { return true; };
  /// Told of the smallest case so far, before each try.
  std::function<void(const Case&)> on_progress = [](const Case&) {};
  /// For a case with nodes: whether a finding needs no more shrinking.
  std::function<bool(const Finding&)> is_enough = [](const Finding&) { return false; };
  /// Needed for a case with nodes, and for a finding in some.
  const ModelTools* models = nullptr;
};

/// `base` with edited parts, unless they make no case, or an invalid one where it was valid.
std::optional<Case> sound_case(const Case& base, std::vector<Input> inputs, std::vector<Step> steps,
                               const OpEntries& entries = builtin_entries());

/// Shrinks steps, shapes, attributes, values and settings together, keeping the same fault.
Shrunk shrink(const Check& check, const Case& test_case, const Finding& finding,
              const ShrinkOptions& options = {});

}  // namespace lockstep::fuzz
