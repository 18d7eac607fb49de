#include "fuzz/check/tally.h"

#include <tuple>

namespace lockstep::fuzz {

void Extreme::keep_larger(const Extreme& rival) {
  const auto order = [](const Extreme& e) { return std::tie(e.share, e.op, e.got, e.other); };
  if (rival.share > 0 && order(rival) > order(*this)) *this = rival;
}

void add_counts(Counts& counts, const Counts& more) {
  for (const auto& [name, count] : more) counts[name] += count;
}

std::int64_t total_of(const Counts& counts) {
  std::int64_t total = 0;
  for (const auto& [name, count] : counts) total += count;
  return total;
}

void Tally::count(const Verdict& verdict) {
  ++*std::array{&passed, &failed, &skipped, &known}.at(static_cast<int>(verdict.status));
  // Up to its first shape, so that like reasons add up.
  if (verdict.status == Verdict::Status::skipped)
    ++skips[verdict.reason.substr(0, verdict.reason.find_first_of("[("))];
}

Tally& Tally::operator+=(const Tally& more) {
  passed += more.passed;
  failed += more.failed;
  skipped += more.skipped;
  known += more.known;
  steps += more.steps;
  add_counts(skips, more.skips);
  add_counts(unproven, more.unproven);
  add_counts(statistical, more.statistical);
  sensitivity = std::max(sensitivity, more.sensitivity);
  longest_region = std::max(longest_region, more.longest_region);
  largest_difference.keep_larger(more.largest_difference);
  output_difference.keep_larger(more.output_difference);
  for (const auto& [name, other] : more.engines) {
    EngineTally& engine = engines[name];
    engine.checks += other.checks;
    engine.weak_checks += other.weak_checks;
    engine.regions += other.regions;
    engine.weak_regions += other.weak_regions;
    engine.probes += other.probes;
    engine.simulations += other.simulations;
    engine.bias += other.bias;
    engine.memory_checks += other.memory_checks;
    engine.peak_bytes = std::max(engine.peak_bytes, other.peak_bytes);
    engine.worst_error.keep_larger(other.worst_error);
    engine.compiled_programs += other.compiled_programs;
    add_counts(engine.edges, other.edges);
    add_counts(engine.ops, other.ops);
    add_counts(engine.paths, other.paths);
    for (const auto& [op, accuracy] : other.accuracy) engine.accuracy[op].keep_larger(accuracy);
  }
  return *this;
}

}  // namespace lockstep::fuzz
