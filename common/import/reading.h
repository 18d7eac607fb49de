#pragma once

#include <cstdint>
#include <set>
#include <string>

namespace lockstep::lowering {

/// A point on which a file format's text can be read in two ways. The importer lists the values,
/// and the builder only compares them.
enum class Question : std::uint8_t;

using Questions = std::set<Question>;

/// For an import that another engine's results are to be held against. It folds nothing, leaves the
/// rounding to narrow floats to the judge, and guards against all that is left undefined.
struct Reading {
  /// Those to read in the second way.
  Questions otherwise;
  /// The nodes in which to do so, or none for all.
  std::set<std::string> nodes;
  /// Whether to refuse a model that breaks a rule which our lowerings do not need.
  bool is_strict = false;

  auto operator<=>(const Reading&) const = default;
};

}  // namespace lockstep::lowering
