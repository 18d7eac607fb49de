#pragma once

#include <set>

#include "fuzz/judge/party.h"
#include "fuzz/judge/values.h"

namespace lockstep::fuzz {

/// Probes the steps of one case whose bounds could hide a fault.
class Prover {
 public:
  Prover(const Case& test_case, const OpEntries& entries) : case_(test_case), entries_(entries) {}

  /// Whether a result that has passed is proof enough on its own.
  bool needs_no_probe(const Step& step, const Party& party, const Assessment& assessment) const;
  /// Gives those of the parties whose probes prove the step. One that fails a probe is blamed.
  std::vector<Party*> prove(const Step& step, std::vector<Party*> parties);

 private:
  std::int64_t longest_sum(const Step& step) const;
  /// Gives those for which the probe showed nothing, since its results were weak or saturated.
  std::vector<Party*> run(const Step& step, bool is_repeat, std::string_view values,
                          const std::vector<Listed>& operands,
                          const std::vector<Party*>& parties) const;

  const Case& case_;
  const OpEntries& entries_;
  std::set<std::string> calls_;
  /// By the call, which a network repeats many times over.
  std::map<std::pair<const Party*, std::string>, bool> is_proved_;
};

}  // namespace lockstep::fuzz
