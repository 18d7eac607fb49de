#include "fuzz/baseline/baseline.h"

#include <cmath>

#include "common/base/codecs.h"
#include "common/base/files.h"
#include "common/formats/json.h"

namespace lockstep::fuzz {
namespace {

constexpr std::string_view format_key = "lockstep_baseline";
constexpr int baseline_format = 1;
/// So that each step has a line of its own.
constexpr std::size_t line_length = 170;

void check_measures(const CaseRecord& record) {
  for (const StepMeasure& step : record.steps) {
    const auto [ulps, absolute, share] = step.error;
    // An infinity or a NaN would let every later error pass.
    require(std::isfinite(ulps + absolute + share) && std::min({ulps, absolute, share}) >= 0 &&
                step.peak_bytes >= 0,
            "{}: step {}: each measure must be finite and at least 0", quote(record.name),
            step.step);
  }
}

}  // namespace

Baseline baseline_from_json(const Value& json) {
  auto baseline = decode<Baseline>(contents_of(json, format_key, "baseline", baseline_format));
  for (const EngineRecord& engine : baseline.engines)
    std::ranges::for_each(engine.cases, check_measures);
  baseline.sort();
  return baseline;
}

Baseline load_baseline(const std::string& path) {
  return within(printable(path), [&] { return baseline_from_json(parse_json(read_text(path))); });
}

void save_baseline(const std::string& path, Baseline baseline) {
  baseline.sort();
  const Dict format{{std::string(format_key), baseline_format}};
  write_file(path, pretty_json(format.overlaid(encode(baseline).as_dict()), line_length));
}

}  // namespace lockstep::fuzz
