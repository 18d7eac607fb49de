// What the commands that check cases have in common.

#include <charconv>
#include <cstdlib>
#include <future>

#include <lockstep/cpu.h>

#include "common/base/cores.h"
#include "common/base/files.h"
#include "fuzz/workers/worker.h"
#include "tools/cli/commands.h"

namespace lockstep::cli {
namespace {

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
    require(numbers[op] >= 0 && std::isfinite(numbers[op]),
            "{} must be a finite number, and at least 0", option);
  }
  return numbers;
}

double number_for(const fuzz::ByName<double>& numbers, const std::string& op) {
  return numbers.contains(op) ? numbers.at(op) : numbers.contains("") ? numbers.at("") : 0;
}

/// A case from no file is one of `accuracy`.
std::string replay_of(const fuzz::Finding& drift) {
  if (!drift.file.empty())
    return fmt::format("lockstep check {} --filter={}", shell_word(drift.file),
                       shell_word(drift.name));
  return std::ranges::count(builtin_ops().names(), drift.op) == 0
             ? "lockstep accuracy"
             : "lockstep accuracy --filter=" + drift.op;
}

std::string baseline_options(const fuzz::BaselineOptions& options) {
  std::string words = " --baseline=" + shell_word(options.path) +
                      (options.across_devices ? " --across-devices" : "");
  const auto add_unless_usual = [&](const char* option, auto member) {
    if (options.margins.*member != fuzz::Margins().*member)
      words += fmt::format(" {}={}", option, options.margins.*member);
  };
  add_unless_usual("--margin", &fuzz::Margins::error);
  add_unless_usual("--memory-margin", &fuzz::Margins::memory);
  add_unless_usual("--free-ulps", &fuzz::Margins::free_ulps);
  add_unless_usual("--free-bytes", &fuzz::Margins::free_bytes);
  return words;
}

/// `shrink` takes a file with one case, and knows nothing of baselines. After a filter, there is no
/// telling how many cases a file holds.
fuzz::CaseContext context_of(const fuzz::Finding& finding, const fuzz::LoadedCases& loaded,
                             const std::string& replay_options, bool is_filtered) {
  const auto is_it = [&](const fuzz::LoadedCase& each) {
    return each.file == finding.file && each.test_case.name == finding.name;
  };
  if (std::ranges::count_if(loaded.cases, is_it) != 1) return {};
  const fuzz::LoadedCase& failing = *std::ranges::find_if(loaded.cases, is_it);
  fuzz::CaseContext context{&failing.test_case};
  if (finding.kind != fuzz::Fault::drift && !finding.file.empty() && !is_filtered &&
      std::ranges::count(loaded.cases, finding.file, &fuzz::LoadedCase::file) == 1) {
    context.shrink_command =
        fmt::format("lockstep shrink {}{}{} --out small.json", shell_word(finding.file),
                    replay_options, failing.replay_options);
  }
  return context;
}

/// Whether a run is of one case whose tensors are large, so that a driver's threads would pay.
bool is_one_large_case(const fuzz::LoadedCases& loaded) {
  if (loaded.cases.size() != 1) return false;
  const Graph& graph = loaded.cases[0].test_case.graph;
  std::int64_t elements = 0;
  for (const Graph::Step& step : graph.steps())
    elements += step.computes() ? graph.spec_of(step.result).shape.elements() : 0;
  return elements >> 15 > std::ssize(graph.steps());
}

}  // namespace

fuzz::Rules CheckingCommand::rules() const {
  const auto relative = numbers_of("--rtol", rtol);
  const auto absolute = numbers_of("--atol", atol);
  fuzz::Rules rules{.simulator = cpu_engine_factory()};
  for (const auto* given : {&relative, &absolute}) {
    for (const auto& [op, number] : *given)
      rules.tolerances[op] = {number_for(relative, op), number_for(absolute, op)};
  }
  require(rules.tolerances.empty() || engines.names().size() > 1,
          "--rtol and --atol compare engines, so they need two");
  return rules;
}

fuzz::RunOptions CheckingCommand::run_options(const EngineOptions& chosen) const {
  rules();
  require(timeout > 0, "--timeout must be above 0");
  const std::atomic<bool>& interrupted = catch_interrupts();
  // A case makes thousands of small allocations, and a driver's programs fragment the heap.
  setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=4000", 0);

  fuzz::RemoteOptions remote{own_command({"worker"}), Seconds(timeout), &interrupted};
  remote.on_waiting = show_step;
  fuzz::RunOptions options{.settings = chosen.settings(), .interrupted = &interrupted};
  const auto pass_on = [&](const std::string& option, const std::vector<std::string>& values) {
    for (const std::string& value : values)
      options.replay_options += " " + shell_word(remote.command.emplace_back(option + value));
  };
  pass_on("", chosen.words());
  pass_on("--rtol=", rtol);
  pass_on("--atol=", atol);
  options.make_worker = [remote] { return fuzz::make_remote_worker(remote); };
  report_to_terminal(options);
  return options;
}

fuzz::RunOptions WorkerPoolCommand::pool_options() const {
  require(jobs.value_or(1) >= 1 && jobs <= 1024, "--jobs must be from 1 to 1024");
  fuzz::RunOptions options = run_options(engines);
  options.jobs = jobs.value_or(0);
  if (!known.empty()) options.known = fuzz::load_known_faults(known);
  return options;
}

std::vector<std::string> WorkerPoolCommand::ops_among(std::vector<std::string> ops) const {
  std::erase_if(ops, [&](const std::string& name) { return !matches_filter(name, filter); });
  require(!ops.empty(), "no op's name matches --filter {}; `lockstep ops` lists the ops",
          quote(filter));
  return ops;
}

fuzz::Record BaselineCommand::check(const std::function<fuzz::LoadedCases()>& load,
                                    const std::function<bool(const std::string&)>& is_selected,
                                    const std::function<void(fuzz::Record&)>& prepare) const {
  fuzz::RunOptions options = pool_options();
  std::optional<fuzz::BaselineKeeper> keeper;
  if (!baseline.path.empty()) {
    fuzz::BaselineOptions held_to = baseline;
    held_to.replay_of = [&](const fuzz::Finding& drift) {
      return replay_of(drift) + model.words + baseline_options(baseline) + options.replay_options;
    };
    keeper.emplace(held_to, is_selected);
    options.on_start = [&](const auto& started) { keeper->admit(started); };
  }
  // Nothing can stop a parser part-way, and a large model takes long to load.
  std::future<fuzz::LoadedCases> loading = std::async(std::launch::async, load);
  while (loading.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
    if (options.is_interrupted()) std::_Exit(outputs.conclude({.interrupted = true}));
  }
  const fuzz::LoadedCases loaded = loading.get();
  complain(loaded.errors);
  if (loaded.cases.empty()) return {.errors = loaded.errors};
  if (is_one_large_case(loaded))
    setenv("LP_NUM_THREADS", std::to_string(usable_cores()).c_str(), 0);

  options.on_finding = [&](const fuzz::Finding& finding) {
    show_finding(finding, context_of(finding, loaded, options.replay_options, !filter.empty()));
  };
  return check_cases(loaded, options, [&](fuzz::Record& record) {
    if (prepare) prepare(record);
    if (keeper) keeper->settle(record, options.known, options.on_finding);
    complain(std::span(record.errors).subspan(loaded.errors.size()));
    // Only now, since an entry may be there to accept a drift.
    record.now_passing = now_passing(options.known, record);
  });
}

ExitStatus WorkerCommand::run() const {
  // Handing a tiny draw to llvmpipe's threads takes ten times as long as doing it, and the other
  // cores have workers of their own.
  setenv("LP_NUM_THREADS", "0", 0);
  fuzz::serve([&] { return engines.open_backends(); }, rules());
  return held;
}

}  // namespace lockstep::cli
