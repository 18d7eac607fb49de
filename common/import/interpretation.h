#pragma once

#include <cstdint>
#include <set>
#include <string>

namespace lockstep::lowering {

/// A point on which a file format's text can be read in two ways. The importer lists the values,
/// and the builder only compares them.
enum class Ambiguity : std::uint8_t;

using Ambiguities = std::set<Ambiguity>;

/// For an import that another engine's results are to be held against. It folds nothing, leaves the
/// rounding to narrow floats to the checker, and guards against all that is left undefined.
struct Interpretation {
  /// The ambiguities to resolve by their second interpretation.
  Ambiguities otherwise;
  /// The nodes in which to do so, or none for all.
  std::set<std::string> nodes;
  /// Whether to refuse a model that breaks a rule which our lowerings do not need.
  bool is_strict = false;

  auto operator<=>(const Interpretation&) const = default;
};

}  // namespace lockstep::lowering
