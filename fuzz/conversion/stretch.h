#pragma once

#include "fuzz/conversion/elements.h"
#include "fuzz/conversion/model_run.h"

namespace lockstep::fuzz {

/// A model and its conversion, on the same inputs.
struct ModelPair {
  ModelPair(const ModelRun& first, const ModelRun& second);

  const ModelRun& original;
  const ModelRun& converted;
  /// False if both are quantised alike, so that their levels must be the same.
  bool quantises_anew;
};

/// A value of the converted model, and the value of the original that it stands for.
struct Match {
  /// What the converted model had, in the original's layout, and dequantised.
  HostTensor real_value(const ModelPair& models) const;

  Id converted = Graph::none;
  Id original = Graph::none;
  /// Takes the original's elements to the converted model's order.
  ElementOrder order;
  /// Whether the converted model has levels where the original has floats.
  bool is_quantised = false;
  /// Whether the converted model computes it wrongly.
  bool is_slip = false;
};

/// A converted value has one match. An original one may have several, as when it is quantised and
/// then dequantised.
class Matches {
 public:
  void add(const Match& match);
  void remove(Id converted);
  /// Each is null if there is none.
  const Match* of_converted(Id value) const;
  const Match* latest_of_original(Id value) const;

 private:
  std::map<Id, Match> by_converted_;
  std::map<Id, std::set<Id>> by_original_;
};

/// The parts of the two models that compute a matched value from the same operands.
struct Stretch {
  /// Each part goes back to the nearest matches that the other one reaches too.
  Stretch(const ModelPair& models, const Matches& matches, const Match& match);

  Match result;
  std::vector<Match> operands;
  /// The values that each part computes, and its constants.
  std::set<Id> original;
  std::set<Id> converted;
  /// Those of `converted` that lie after its nearest matches.
  std::set<Id> own;
};

/// The values that `value` is computed from, back to the matched ones, and those matched ones.
struct Ancestry {
  Ancestry(const ModelRun& converted, const Matches& matches, Id value);

  /// With the value itself.
  std::set<Id> unmatched;
  std::set<Id> frontier;
  /// The most products on a way from the frontier to the value.
  int depth = 0;
};

}  // namespace lockstep::fuzz
