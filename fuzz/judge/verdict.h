#pragma once

#include <array>
#include <cctype>
#include <functional>
#include <string>
#include <vector>

#include "fuzz/case/case.h"
#include "fuzz/judge/heat_map.h"
#include "fuzz/judge/measures.h"

namespace lockstep::fuzz {

enum class Fault : std::uint8_t { value, shape, memory, error, crash, timeout, drift };
constexpr std::array<std::string_view, 7> enum_names(Fault /*tag*/) {
  return {"value", "shape", "memory", "error", "crash", "timeout", "drift"};
}

/// The first thing that one engine got wrong in a case.
struct Finding {
  std::string engine;
  /// From 1; step 0 is the inputs.
  std::int64_t step = 0;
  std::string op;
  Fault kind = Fault::value;
  std::string message;
  /// Where the wrong elements lie, in words.
  std::string pattern;
  /// The kernel paths that the step took.
  std::vector<std::string> paths;
  std::optional<HeatMap> heat_map;
  /// The case, in an outside engine's own language.
  std::string snippet;

  /// Whether a smaller case still shows this fault, and not another.
  bool same_fault(const Finding& other) const {
    return engine == other.engine && op == other.op && kind == other.kind &&
           (kind != Fault::error || gist() == other.gist());
  }
  /// The first words of the message, without its numbers and shapes.
  std::string gist() const {
    std::string letters;
    for (const char letter : message) {
      if (std::isalpha(static_cast<unsigned char>(letter)) != 0 && letters.size() < 24)
        letters += letter;
    }
    return letters;
  }

  static void fields(auto& self, auto field) {
    field("engine", self.engine);
    field("step", self.step);
    field("op", self.op);
    field("kind", self.kind);
    field("message", self.message);
    field("pattern", self.pattern);
    field("paths", self.paths);
    field("heat_map", self.heat_map);
    field("snippet", self.snippet);
  }
};

struct Verdict {
  /// At most one for each engine.
  std::vector<Finding> findings;
  /// Why an engine did not finish the case, if it had the right not to.
  std::string skipped;
  /// By engine, for each step that it computed.
  ByName<std::vector<StepMeasure>> measures;

  bool passed() const { return findings.empty() && skipped.empty(); }
  const Finding* of_engine(std::string_view engine) const {
    for (const Finding& finding : findings) {
      if (finding.engine == engine) return &finding;
    }
    return nullptr;
  }

  static void fields(auto& self, auto field) {
    field("findings", self.findings);
    field("skipped", self.skipped);
    field("measures", self.measures);
  }
};

/// Runs and judges a case, on fresh engine state.
using Check = std::function<Verdict(const Case&)>;

}  // namespace lockstep::fuzz
