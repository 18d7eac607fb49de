#include "fuzz/baseline/baseline.h"

#include <cmath>

#include "common/files.h"
#include "common/json/json.h"
#include "common/json/records.h"
#include "common/text.h"

namespace lockstep::fuzz {
namespace {

constexpr std::string_view format_key = "lockstep_baseline";
constexpr int baseline_format = 1;
/// So that each step has a line of its own.
constexpr std::size_t line_length = 170;

Dict sorted(const Dict& members) {
  std::vector<Dict::Entry> entries(members.begin(), members.end());
  std::ranges::sort(entries, {}, &Dict::Entry::first);
  return Dict(std::move(entries));
}

/// FNV-1a, which is the same on every platform.
class Digest {
 public:
  void add(std::span<const std::byte> bytes) {
    for (const std::byte byte : bytes)
      state_ = (state_ ^ static_cast<std::uint64_t>(byte)) * 0x100000001b3;
  }
  void add(const std::string& text) {
    add(std::as_bytes(std::span(text.c_str(), text.size() + 1)));
  }
  void add(const Dict& members) { add(compact_json(sorted(members))); }

  std::string text() const { return fmt::format("{:016x}", state_); }

 private:
  std::uint64_t state_ = 0xcbf29ce484222325;
};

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

const EngineRecord* Baseline::find(std::string_view engine) const {
  const auto found = std::ranges::find(engines, engine, &EngineRecord::name);
  return found == engines.end() ? nullptr : &*found;
}

void Baseline::sort() {
  std::ranges::stable_sort(engines, {}, &EngineRecord::name);
  for (EngineRecord& engine : engines) {
    engine.settings = sorted(engine.settings);
    std::ranges::stable_sort(engine.cases, {}, &CaseRecord::key);
    engine.cases.erase(std::ranges::unique(engine.cases, {}, &CaseRecord::key).begin(),
                       engine.cases.end());
  }
}

ErrorSize rounded(const ErrorSize& error) {
  const auto four_digits = [](double value) {
    return std::strtod(fmt::format("{:.4g}", value).c_str(), nullptr);
  };
  return {four_digits(error.ulps), four_digits(error.absolute), four_digits(error.share)};
}

std::string digest_of(const Case& program) {
  Digest digest;
  digest.add(program.config);
  ByName<const Input*> inputs;
  for (const Input& input : program.inputs) inputs[input.name] = &input;
  for (const auto& [name, input] : inputs) {
    digest.add(name + to_string(input->spec));
    digest.add(input->values().bytes());
  }
  for (const Step& step : program.steps) {
    digest.add(fmt::format("{}={}({})", step.out, step.op, join(step.in)));
    digest.add(step.attributes);
  }
  return digest.text();
}

std::vector<StepMeasure> steps_to_record(const Case& program, std::vector<StepMeasure> steps) {
  ByName<std::int64_t> makers;
  for (StepMeasure& measure : steps) {
    const Step& step = program.steps.at(measure.step - 1);
    measure.error = rounded(measure.error);
    for (const std::string& name : step.in) {
      if (makers.contains(name)) measure.uses.push_back(makers.at(name));
    }
    makers[step.out] = measure.step;
  }
  return steps;
}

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
