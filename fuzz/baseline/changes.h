#pragma once

#include "fuzz/baseline/baseline.h"

namespace lockstep::fuzz {

/// How much a measure may move before that counts.
struct Margins {
  /// As a share of the smaller value.
  double error = 0.25;
  double memory = 0.1;
  /// An error of up to so many ULP is never drift. Half of one is what rounding alone gives.
  double free_ulps = 0.5;
};

/// One way in which a run differs from a baseline.
struct Change {
  enum class Kind : std::uint8_t { drift, improved, added, edited, missing, note };

  Kind kind = Kind::note;
  std::string engine;
  /// The case's. It is empty for a change of the whole engine.
  std::string name;
  std::int64_t step = 0;
  std::string op;
  std::string message;
  /// It tells apart cases of one name.
  std::string digest;

  static void fields(auto& self, auto field) {
    field("kind", self.kind);
    field("engine", self.engine);
    field("name", self.name);
    field("step", self.step);
    field("op", self.op);
    field("message", self.message);
    field("digest", self.digest);
  }
};

constexpr std::array<std::string_view, 6> enum_names(Change::Kind /*tag*/) {
  return {"drift", "improved", "new", "edited", "missing", "note"};
}

using Changes = std::vector<Change>;

/// Both records are sorted. A step whose operands come from one that moved is not compared for
/// error, since it has other values to work on.
Changes changes_between(const EngineRecord& before, const EngineRecord& now,
                        const Margins& margins);

}  // namespace lockstep::fuzz
