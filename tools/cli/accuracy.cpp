#include "fuzz/generate/generator.h"
#include "tools/cli/commands.h"

namespace lockstep::cli {
namespace {

/// The name under which a baseline has the driver's own functions.
constexpr const char* driver_name = "gl driver";

/// Up to two digits, so that the printed tolerance still passes.
double rounded_up(double value) {
  if (value == 0) return 0;
  const double unit = std::pow(10, std::floor(std::log10(value)) - 1);
  return std::strtod(fmt::format("{:.1e}", (std::floor(value / unit) + 1) * unit).c_str(), nullptr);
}

List show_ops(const fuzz::Record& record, const std::vector<std::string>& ops) {
  constexpr auto format = "  {:<23} {:>9.3} {:>8.3} {:>8} {:>8}  {}\n";
  List rows;
  for (const fuzz::EngineSummary& engine : record.engines) {
    fmt::print("{}: {}\n  {:<23} {:>9} {:>8} {:>8} {:>8}  promised\n", printable(engine.name),
               printable(engine.device), "op", "worst ULP", "of bound", "rtol", "atol");
    const auto& measured = tally_of(record, engine).accuracy;
    std::vector<std::string> exact;
    for (const std::string& op : ops) {
      if (!measured.contains(op)) continue;
      const auto& [error, needed] = measured.at(op);
      const fuzz::Accuracy shown{rounded(error),
                                 {rounded_up(needed.rtol), rounded_up(needed.atol)}};
      const std::string& promised = fuzz::builtin_entries().at(op).bound;
      rows.emplace_back(Dict{{"engine", engine.name}, {"op", op}, {"promised", promised}}.overlaid(
          encode(shown).as_dict()));
      if (needed.rtol + needed.atol == 0) {
        exact.push_back(op);
      } else {
        fmt::print(format, op, error.ulps, error.share, shown.needed.rtol, shown.needed.atol,
                   promised);
      }
    }
    if (!exact.empty()) fmt::print("  no error at all: {}\n", join(exact));
    fmt::print("\n");
  }
  return rows;
}

void show_driver(const DriverFacts& facts) {
  fmt::print(
      "The driver's own functions, which the engine mostly replaces\n  {:<27} {:>9} {:>9} {:>8}  "
      "GLSL ES allows\n",
      "function", "worst ULP", "absolute", "of bound");
  for (const gl::BuiltinError& error : facts.builtins) {
    fmt::print("  {:<11} {:<15} {:>9.3g} {:>9.2g} {:>8.2f}  {}\n", error.function, error.range,
               error.ulps, error.absolute, error.share, error.allowed);
  }
  fmt::print("\nThe driver has {} of {} traps, which the engine avoids\n",
             std::ranges::count(facts.traps, true, &gl::TrapResult::present), facts.traps.size());
  for (const gl::TrapResult& trap : facts.traps) {
    if (trap.present) fmt::print("  {:<39} gives {}, not {}\n", trap.name, trap.got, trap.wanted);
  }
  fmt::print("\n");
}

fuzz::EngineRecord record_of(const DriverFacts& facts, const fuzz::EngineSummary& engine) {
  fuzz::EngineRecord record{driver_name, engine.model, engine.device};
  for (const gl::BuiltinError& error : facts.builtins) {
    record.cases.push_back(
        {fmt::format("GLSL's {} from {}", error.function, error.range),
         "",
         {{1, error.function, fuzz::rounded({error.ulps, error.absolute, error.share})}}});
  }
  for (const gl::TrapResult& trap : facts.traps) {
    if (trap.present && trap.repeatable) record.traps.push_back(trap.name);
  }
  return record;
}

}  // namespace

fuzz::LoadedCases cases_to_measure(const std::vector<std::string>& ops) {
  fuzz::LoadedCases loaded = load_cases({suite_folder() + "/typical.jsonl"});
  if (!loaded.errors.empty()) throw FileError(loaded.errors.front());
  std::erase_if(loaded.cases, [&](const fuzz::LoadedCase& each) {
    const Op& op = *each.test_case.graph.steps().back().row;
    return fuzz::can_be_swept(op) || std::ranges::count(ops, op.name) == 0;
  });
  for (const std::string& name : ops) {
    const Op& op = builtin_ops().at(name);
    if (fuzz::can_be_swept(op)) loaded.cases.push_back({fuzz::sweep_case(op)});
  }
  return loaded;
}

ExitStatus AccuracyCommand::run() const {
  const std::vector<std::string> ops = ops_among(builtin_ops().names());
  Dict json;
  const auto show = [&](fuzz::Record& record) {
    end_progress();
    json.set("ops", show_ops(record, ops));
    for (const RegisteredEngine& known : engine_registry()) {
      const auto engine = std::ranges::find(record.engines, known.name, &fuzz::EngineSummary::name);
      if (!known.is_on_driver || engine == record.engines.end() || record.interrupted) continue;
      const DriverFacts facts = probe_driver(engines.device.name, timeout);
      show_driver(facts);
      json.set("builtins", encode(facts.builtins));
      json.set("traps", encode(facts.traps));
      record.measured.engines.push_back(record_of(facts, *engine));
      record.measured.sort();
    }
  };
  const fuzz::Record record = check([&] { return cases_to_measure(ops); },
                                    [&](const std::string&) { return filter.empty(); }, show);
  return outputs.conclude(record, json);
}

}  // namespace lockstep::cli
