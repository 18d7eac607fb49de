#include "fuzz/shrink/shrinker.h"

#include "common/base/split_mix.h"
#include "common/formats/element_format.h"
#include "common/formats/json.h"
#include "fuzz/case/case_files.h"
#include "fuzz/case/digest.h"

namespace lockstep::fuzz {
namespace {

/// Unlike the case's own digest, it tells a list from a formula for the same values.
std::string digest_of_file(const Case& test_case) {
  return digest_of(
      compact_json(case_to_json(test_case, [](const std::string&, const HostTensor& values) {
        return Dict{{"file", digest_of(bytes_of(values))}};
      })));
}

}  // namespace

bool Shrinker::is_done() {
  best_.is_unfinished |= stopwatch_.seconds() > options_.time_limit.count();
  return best_.is_unfinished || options_.is_enough(best_.finding);
}

bool Shrinker::attempt(const std::function<Case()>& edit) {
  if (is_done()) return false;
  Case candidate;
  try {
    candidate = edit();
  } catch (const InvalidArgument&) {
    return false;
  }
  if (!tried_.insert(digest_of_file(candidate)).second) return false;
  options_.on_progress(best_.test_case);
  const Verdict verdict = check_(candidate);
  if (verdict.passed()) {
    note_near_miss(std::move(candidate));
    return false;
  }
  const Finding* found = verdict.of_engine(best_.finding.engine);
  const std::optional<Finding> same =
      found == nullptr ? std::nullopt : same_fault_(candidate, *found, best_.finding);
  if (!same || !options_.keeps(*same)) return false;
  std::tie(best_.test_case, best_.finding) = std::pair(std::move(candidate), *same);
  ++kept_;
  return true;
}

bool Shrinker::run(const std::vector<Pass>& passes) {
  const std::uint64_t at_start = kept_;
  for (std::size_t next = 0, idle = 0; idle < passes.size() && !is_done(); ++next) {
    const std::uint64_t before = kept_;
    passes[next % passes.size()]();
    idle = kept_ == before ? idle + 1 : 0;
  }
  return kept_ > at_start;
}

/// It keeps a fair sample of them.
void Shrinker::note_near_miss(Case passing) {
  constexpr std::size_t most = 8;
  const auto has_op = [&](const Step& step) { return step.op == best_.finding.op; };
  if (!passing.model && std::ranges::none_of(passing.graph.steps(), has_op)) return;
  std::vector<Case>& sample = best_.near_misses;
  ++near_misses_;
  if (sample.size() < most) return sample.push_back(std::move(passing));
  if (const std::uint64_t place = SplitMix(near_misses_).next() % near_misses_; place < most)
    sample[place] = std::move(passing);
}

}  // namespace lockstep::fuzz
