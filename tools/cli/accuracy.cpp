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

struct OpRow {
  double rtol;
  std::string text;
};

/// Without `verbose`, only the few ops that need the largest rtol.
void show_table(std::vector<OpRow> inexact, const std::vector<std::string>& exact, bool verbose) {
  constexpr std::size_t few = 5;
  const bool is_cut = !verbose && inexact.size() + exact.size() > few;
  if (is_cut) std::ranges::stable_sort(inexact, std::greater{}, &OpRow::rtol);
  const std::size_t shown = is_cut ? std::min(inexact.size(), few) : inexact.size();
  for (const OpRow& row : std::span(inexact).first(shown)) fmt::print("{}", row.text);
  if (is_cut) {
    fmt::print(
        "  and {} with no larger rtol, which --verbose lists\n",
        fuzz::count_text(std::ssize(inexact) + std::ssize(exact) - static_cast<std::int64_t>(shown),
                         "op"));
  } else if (!exact.empty()) {
    fmt::print("  no error at all: {}\n", join(exact));
  }
  fmt::print("\n");
}

List show_ops(const fuzz::Record& record, const std::vector<std::string>& ops, bool verbose) {
  constexpr auto format = "  {:<23} {:>9.3} {:>13.3} {:>8} {:>8}  {}\n";
  List rows;
  for (const fuzz::EngineSummary& engine : record.engines) {
    fmt::print("{}: {}\n  {:<23} {:>9} {:>13} {:>8} {:>8}  allowed error\n", printable(engine.name),
               printable(engine.device), "op", "worst ULP", "error/allowed", "rtol", "atol");
    const auto& measured = tally_of(record, engine).accuracy;
    std::vector<OpRow> inexact;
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
        inexact.push_back(
            {needed.rtol, fmt::format(format, op, error.ulps, error.share, shown.needed.rtol,
                                      shown.needed.atol, promised)});
      }
    }
    show_table(inexact, exact, verbose);
  }
  return rows;
}

void show_builtins(const DriverFacts& facts) {
  fmt::print(
      "The driver's own functions, which the GL engine mostly replaces\n  {:<27} {:>9} {:>9} "
      "{:>13}  "
      "GLSL ES allows\n",
      "function", "worst ULP", "absolute", "error/allowed");
  for (const gl::BuiltinError& error : facts.builtins) {
    fmt::print("  {:<11} {:<15} {:>9.3g} {:>9.2g} {:>13.2f}  {}\n", error.function, error.range,
               error.ulps, error.absolute, error.share, error.allowed);
  }
  fmt::print("\n");
}

void show_driver(const DriverFacts& facts, bool verbose) {
  if (verbose) show_builtins(facts);
  fmt::print("The driver has {} of {} known driver quirks (traps), which the GL engine avoids{}\n",
             std::ranges::count(facts.traps, true, &gl::TrapResult::present), facts.traps.size(),
             verbose ? "" : "; --verbose lists them");
  for (const gl::TrapResult& trap : facts.traps) {
    if (verbose && trap.present)
      fmt::print("  {:<39} gives {}, not {}\n", trap.name, trap.got, trap.wanted);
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
    json.set("ops", show_ops(record, ops, outputs.verbose));
    for (const RegisteredEngine& known : engine_registry()) {
      const auto engine = std::ranges::find(record.engines, known.name, &fuzz::EngineSummary::name);
      if (!known.is_on_driver || engine == record.engines.end() || record.interrupted) continue;
      const DriverFacts facts = probe_driver(engines.device.name, timeout);
      show_driver(facts, outputs.verbose);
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
