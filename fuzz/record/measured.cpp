#include "fuzz/record/measured.h"

namespace lockstep::fuzz {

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

std::vector<StepMeasure> steps_to_record(std::vector<StepMeasure> steps) {
  for (StepMeasure& measure : steps) measure.error = rounded(measure.error);
  return steps;
}

}  // namespace lockstep::fuzz
