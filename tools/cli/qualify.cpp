// Each stage of a qualification is another command of this program, in a process of its own. So a
// driver that crashes or hangs costs that stage alone.

#include <filesystem>
#include <thread>

#include "common/base/files.h"
#include "common/formats/json.h"
#include "fuzz/backends/process.h"
#include "fuzz/report/devices.h"
#include "tools/bench/measure.h"
#include "tools/cli/commands.h"

namespace lockstep::cli {
namespace {

/// How long before its deadline a stage is interrupted, so that it can write its report.
constexpr double seconds_to_wind_up = 4;
/// The cases of the suite and of the accuracy table are small, so a hang shows sooner.
constexpr double small_case_timeout = 30;

class Qualifier {
 public:
  explicit Qualifier(const QualifyCommand& command) : command_(command) {}

  /// Each stage may take a share of the time that is left.
  fuzz::Qualification run() {
    const std::string timeout = small_case_option();
    add_checked("suite",
                {"check", timeout, "--baseline=" + path("baseline.json"), "--update-baseline"}, 0.5,
                [] { return load_cases({suite_folder()}); });
    if (result_.stages.back().record.engine_down) return result_;
    add_checked("accuracy", {"accuracy", timeout}, 0.5,
                [] { return cases_to_measure(builtin_ops().names()); });
    add_driver_tables();
    add_benchmarks(0.6);
    add_campaign();
    return result_;
  }

 private:
  using Words = std::vector<std::string>;

  struct Ending {
    /// Such as `exit status 2`, or `Segmentation fault`.
    std::string how;
    bool was_late = false;

    bool is(ExitStatus status) const {
      return how == fmt::format("exit status {}", static_cast<int>(status));
    }
  };

  std::string path(const std::string& name) const { return command_.out + "/" + name; }
  std::string small_case_option() const {
    return fmt::format("--timeout={}", std::min(command_.timeout, small_case_timeout));
  }
  double seconds_left() const { return command_.seconds - clock_.seconds(); }
  bool has_time(double seconds) const { return !interrupted_ && seconds > seconds_to_wind_up + 1; }

  /// Runs a command on the chosen engines for at most that long, and appends its output to a log.
  Ending run_stage(const std::string& log, Words words, double seconds) const {
    if (!has_time(seconds)) return {.was_late = true};
    const Words engines = command_.engines.words();
    words.insert(words.end(), engines.begin(), engines.end());
    const Stopwatch stopwatch;
    fuzz::Process process({.command = own_command(words), .log = path(log + ".log")});
    while (!process.has_ended() && !interrupted_ &&
           stopwatch.seconds() < seconds - seconds_to_wind_up) {
      show_progress(fmt::format("{:.0f} s: {}", clock_.seconds(), log));
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
    const bool was_late = !process.has_ended();
    if (was_late) process.interrupt();
    const std::chrono::seconds grace(static_cast<int>(seconds_to_wind_up) - 1);
    return {process.end(grace), was_late};
  }

  static fuzz::Gap out_of_time(const std::string& what, bool is_total) {
    return {what + " did not end in time: give more --seconds", is_total};
  }

  fuzz::Record record_of(const std::string& name, Words words, double seconds) const {
    const std::string report = path(name + ".json");
    words.insert(words.end(), {"--json=" + report, "--verbose"});
    if (command_.jobs) words.push_back(fmt::format("--jobs={}", *command_.jobs));
    const Ending ending = run_stage(name, words, seconds);
    fuzz::Record record;
    if (std::filesystem::exists(report)) {
      record = fuzz::load_record(report);
    } else if (!ending.was_late) {
      record.errors = {fmt::format("it ended with {}; see {}.log", ending.how, name)};
    }
    // The step that it was stopped in may have been a hang.
    if (std::exchange(record.interrupted, false) || (ending.was_late && record.engines.empty()))
      record.other_gaps.push_back(out_of_time("the " + name + " stage", true));
    record.engine_down = ending.is(engine_down);
    return record;
  }

  void add(const std::string& name, fuzz::Record record) {
    record.proof = command_.outputs.proof;
    record.terminated = interrupted_;
    end_progress();
    for (const fuzz::Finding& finding : record.findings) show_finding(finding);
    show(status_line(result_.stages.emplace_back(name, std::move(record)), 10, paint()));
  }

  void add_checked(const std::string& name, const Words& words, double share,
                   const std::function<fuzz::LoadedCases()>& load) {
    fuzz::Record record = record_of(name, words, share * seconds_left());
    if (!record.findings.empty()) shrink_findings(name, load(), record);
    add(name, std::move(record));
  }

  /// Saves each failing case, and shrinks it while a quarter of the time lasts.
  void shrink_findings(const std::string& stage, const fuzz::LoadedCases& loaded,
                       fuzz::Record& record) const {
    const double end = clock_.seconds() + seconds_left() / 4;
    const bool on_hardware = std::ranges::any_of(record.engines, &fuzz::EngineSummary::hardware);
    create_folder(path("findings"));
    int number = 0;
    for (fuzz::Finding& finding : record.findings) {
      const auto failing = std::ranges::find_if(loaded.cases, [&](const fuzz::LoadedCase& each) {
        return each.test_case.name == finding.name && each.file == finding.file;
      });
      if (failing == loaded.cases.end()) continue;
      const std::string stem =
          path(fmt::format("findings/{}-{}-{}", stage, ++number, file_name_for(finding.op)));
      finding.file = stem + "-unshrunk.json";
      fuzz::save_cases(finding.file, {failing->test_case});
      // Each try of a hang may reset a real GPU.
      if (finding.kind != fuzz::Fault::timeout || !on_hardware)
        shrink(finding, stem + ".json", std::min(end - clock_.seconds(), 30.0));
      finding.replay = replay_line("check", finding.file);
    }
  }

  std::string replay_line(const std::string& command, const std::string& subject) const {
    std::string line = fmt::format("lockstep {} {}", command, shell_word(subject));
    for (const std::string& word : command_.engines.words()) line += " " + shell_word(word);
    return line;
  }

  void shrink(fuzz::Finding& finding, const std::string& file, double seconds) const {
    run_stage("shrink",
              {"shrink", finding.file, "--out=" + file, fmt::format("--seconds={}", seconds / 2),
               small_case_option()},
              seconds);
    if (!std::filesystem::exists(file)) return;
    for (const char* suffix : {"", ".data"}) std::filesystem::remove_all(finding.file + suffix);
    finding.file = file;
  }

  void add_driver_tables() {
    if (!std::filesystem::exists(path("accuracy.json"))) return;
    const Dict report = parse_json(read_text(path("accuracy.json"))).as_dict();
    if (report.find("builtins") == nullptr) return;
    fuzz::Table functions{
        "The driver's built-in functions",
        {{"function", "inputs", "worst ULP", "worst absolute error", "GLSL ES allows"}},
        "For information: the GL engine replaces most of these functions with its own, so a large "
        "error here is no failure."};
    for (const auto& error : decode<std::vector<gl::BuiltinError>>(report.at("builtins"))) {
      functions.rows.push_back({error.function, error.range, fmt::format("{:.3g}", error.ulps),
                                fmt::format("{:.2g}", error.absolute), error.allowed});
    }
    fuzz::Table traps{"The driver's traps",
                      {{"shader code", "this driver gives", "expected"}},
                      "A <i>trap</i> is shader code with a surprising result on some drivers. The "
                      "GL engine avoids these traps, but your own shaders may meet them."};
    for (const auto& trap : decode<std::vector<gl::TrapResult>>(report.at("traps"))) {
      if (trap.present) traps.rows.push_back({trap.name, trap.got, trap.wanted});
    }
    result_.tables.insert(result_.tables.end(), {functions, traps});
  }

  /// A workload counts as a case, which passes if its answer is right on every engine.
  void add_benchmarks(double share) {
    const double end = clock_.seconds() + share * seconds_left();
    fuzz::Record record;
    fuzz::Table table{"Benchmarks",
                      {{"workload", "engine", "median ms", "first ms", "peak MiB"}},
                      "Only workloads whose answer was checked and right are listed. The first run "
                      "includes compiling."};
    create_folder(path("bench"));
    for (const bench::Workload& workload : bench::workloads()) {
      const std::string report = path("bench/" + workload.name + ".json");
      const Ending ending =
          run_stage("bench", {"bench", workload.name, "--seconds=0.3", "--json=" + report},
                    std::min(end - clock_.seconds(), command_.timeout));
      const std::size_t findings = record.findings.size();
      const std::size_t gaps = record.other_gaps.size();
      if (std::filesystem::exists(report)) {
        const Value json = parse_json(read_text(report)).as_dict().at("workloads");
        for (const auto& each : decode<std::vector<bench::Measurement>>(json))
          add_measurement(each, record, table);
      } else if (ending.was_late) {
        record.other_gaps.push_back(out_of_time(workload.name, false));
      } else if (ending.is(bad_input)) {
        record.other_gaps.push_back({workload.name + " could not run: see bench.log"});
      } else {
        record.findings.push_back(bench_finding(
            workload.name, fuzz::Fault::crash, join(command_.engines.names(), " or "), ending.how));
      }
      if (record.findings.size() > findings) {
        ++record.tally.failed;
      } else if (record.other_gaps.size() == gaps) {
        ++record.tally.passed;
      }
    }
    result_.tables.insert(result_.tables.begin(), table);
    add("benchmarks", std::move(record));
  }

  fuzz::Finding bench_finding(const std::string& workload, fuzz::Fault kind,
                              const std::string& engine, const std::string& message) const {
    return {.kind = kind,
            .message = message,
            .engine = engine,
            .op = "a benchmark",
            .name = workload,
            .replay = replay_line("bench", workload)};
  }

  void add_measurement(const bench::Measurement& result, fuzz::Record& record,
                       fuzz::Table& table) const {
    if (!result.fault.empty()) {
      record.findings.push_back(
          bench_finding(result.name, fuzz::Fault::value, result.engine, result.fault));
    } else if (!result.unchecked.empty()) {
      record.other_gaps.push_back({fmt::format("{} on {} has no checked answer ({})", result.name,
                                               result.engine, result.unchecked)});
    } else {
      table.rows.push_back(
          {result.name, result.engine, fmt::format("{:.3f}", result.median_ms),
           fmt::format("{:.1f}", result.first_ms),
           fmt::format("{:.1f}", static_cast<double>(result.peak_bytes) / 0x1p20)});
    }
  }

  /// It stops drawing cases early enough to shrink what it has found.
  void add_campaign() {
    const double seconds = std::min(command_.seconds / 5, 0.7 * seconds_left());
    Words words{"fuzz", fmt::format("--seconds={}", seconds), "--out=" + path("findings"),
                fmt::format("--timeout={}", command_.timeout)};
    if (command_.seed) words.push_back(fmt::format("--seed={}", *command_.seed));
    add("campaign", record_of("campaign", words, seconds_left()));
  }

  const QualifyCommand& command_;
  const std::atomic<bool>& interrupted_ = catch_interrupts();
  Stopwatch clock_;
  fuzz::Qualification result_;
};

}  // namespace

ExitStatus QualifyCommand::run() const {
  require(seconds >= 20 && std::isfinite(seconds), "--seconds must be at least 20");
  require(timeout > 0, "--timeout must be above 0");
  require(jobs.value_or(1) >= 1 && jobs <= 1024, "--jobs must be from 1 to 1024");
  require(std::ranges::none_of(engines.names(), is_outside), "qualify takes only cpu and gl");
  check_creatable(out);
  require(!std::filesystem::exists(out) || std::filesystem::is_empty(out),
          "{}: this folder is not empty; choose another with --out, or remove it", printable(out));
  create_folder(out);

  show(fmt::format("qualifying for at most {} seconds, into {}\n", seconds, printable(out)));
  const Stopwatch stopwatch;
  fuzz::Qualification result = Qualifier(*this).run();
  result.seconds = stopwatch.seconds();
  write_file(out + "/index.html", html_page(result));
  outputs.write_json({{"seconds", result.seconds}, {"stages", encode_runs(result.stages)}});
  if (outcome_of(result.stages) == fuzz::Outcome::failed) {
    show(fmt::format("next: run each failure's replay command; {}/ has the log of each stage\n",
                     printable(out)));
  }
  show(fmt::format("{} in {:.0f} s; see {}/index.html\n", name_of(outcome_of(result.stages)),
                   result.seconds, printable(out)));
  return exit_status_of(result.stages);
}

}  // namespace lockstep::cli
