#include "tools/cli/tolerances.h"

#include <charconv>
#include <cmath>

#include "common/text.h"
#include "tools/cli/engines.h"
#include "tools/cli/output.h"

namespace lockstep::cli {
namespace {

double checked(std::string_view option, double value) {
  require(value >= 0 && std::isfinite(value), "{} must be a finite number, and at least 0", option);
  return value;
}

/// By op; "" stands for all.
fuzz::ByName<double> numbers_of(std::string_view option, const std::vector<std::string>& words) {
  fuzz::ByName<double> numbers;
  for (const std::string& word : words) {
    const std::size_t equals = word.find('=');
    const std::string op = equals == std::string::npos ? "" : word.substr(0, equals);
    if (equals != std::string::npos) within(option, [&] { builtin_ops().at(op); });
    const char* end = word.data() + word.size();
    const auto parsed =
        std::from_chars(word.data() + (op.empty() ? 0 : equals + 1), end, numbers[op]);
    require(parsed.ec == std::errc() && parsed.ptr == end, "{} takes NUMBER or OP=NUMBER, not {}",
            option, quote(word));
    checked(option, numbers[op]);
  }
  return numbers;
}

double number_for(const fuzz::ByName<double>& numbers, const std::string& op) {
  return numbers.contains(op) ? numbers.at(op) : numbers.contains("") ? numbers.at("") : 0;
}

}  // namespace

fuzz::Rules rules_of(const Arguments& arguments) {
  const auto rtol = numbers_of("--rtol", arguments.rtol);
  const auto atol = numbers_of("--atol", arguments.atol);
  fuzz::Rules rules;
  for (const auto* given : {&rtol, &atol}) {
    for (const auto& [op, number] : *given)
      rules.tolerances[op] = {number_for(rtol, op), number_for(atol, op)};
  }
  require(rules.tolerances.empty() || engine_names(arguments).size() > 1,
          "--rtol and --atol compare engines, so they need two");
  return rules;
}

fuzz::Margins margins_of(const Arguments& arguments) {
  const fuzz::Margins usual;
  return {checked("--margin", arguments.margin.value_or(usual.error)),
          checked("--memory-margin", arguments.memory_margin.value_or(usual.memory)),
          checked("--free-ulps", arguments.free_ulps.value_or(usual.free_ulps))};
}

std::shared_ptr<fuzz::BaselineKeeper> keep_baseline(
    const Arguments& arguments, fuzz::RunOptions& run,
    const std::function<bool(const std::string& name)>& is_selected) {
  if (arguments.baseline.empty()) return nullptr;
  auto keeper = std::make_shared<fuzz::BaselineKeeper>(
      fuzz::BaselineOptions{arguments.baseline, arguments.update_baseline, arguments.across_devices,
                            margins_of(arguments), is_selected});
  run.on_start = [keeper](const auto& engines) { keeper->admit(engines); };
  return keeper;
}

void settle(fuzz::Report& report, const fuzz::RunOptions& run, const fuzz::BaselineKeeper* keeper) {
  const std::size_t told = report.errors.size();
  if (keeper != nullptr) keeper->settle(report, run);
  complain(std::span(report.errors).subspan(told));
  // Only now, since an entry may be there to accept a drift.
  report.now_passing = now_passing(run.known, report);
}

}  // namespace lockstep::cli
