// The commands of a campaign: fuzz and shrink.

#include <charconv>
#include <random>
#include <set>

#include "common/base/files.h"
#include "fuzz/check/losses.h"
#include "fuzz/onnx/generate/generator.h"
#include "tools/cli/commands.h"

namespace lockstep::cli {
namespace {

constexpr double default_seconds = 30;
/// With empty caches, most of that goes on compiling.
constexpr double default_overtime = 150;

/// N/N is 0/N, so that job runners may count from 0 or from 1.
fuzz::Shard shard_from(const std::string& text) {
  fuzz::Shard shard;
  if (text.empty()) return shard;
  const char* end = text.data() + text.size();
  const auto first = std::from_chars(text.data(), end, shard.index);
  const bool has_slash = first.ec == std::errc() && *first.ptr == '/';
  const auto second = std::from_chars(has_slash ? first.ptr + 1 : end, end, shard.count);
  require(second.ec == std::errc() && second.ptr == end && shard.index >= 0 &&
              shard.index <= shard.count && shard.count > 0 && shard.count <= INT32_MAX,
          "--shard takes I/N with I from 0 to N, not {}", quote(text));
  return {shard.index % shard.count, shard.count};
}

/// All that `shrink` may write. Whether the result has nodes is known only at the end.
ResultFiles claim_shrunk_files(const ShrinkCommand& command, const std::string& case_file,
                               const fuzz::LoadedCase& loaded,
                               const std::vector<fuzz::EngineSummary>& engines) {
  auto files =
      ResultFiles::around("shrink", case_file, command.outputs.with_reports(files_of(loaded)));
  for (const bool has_nodes : std::set{false, loaded.test_case.model != nullptr}) {
    for (const std::string& file : fuzz::files_beside(case_file, has_nodes, engines))
      files.claim(file);
  }
  files.claim_folder(case_file + ".data");
  if (is_model(command.out)) {
    files.claim(command.out);
    files.claim_folder(command.out + ".inputs");
  }
  return files;
}

}  // namespace

ExitStatus FuzzCommand::run() const {
  fuzz::CampaignOptions options = campaign;
  std::vector<std::string>& ops = options.plan.ops;
  const fuzz::Names onnx_ops = fuzz::onnx_models::generated_ops();
  const auto of_onnx = std::ranges::count_if(ops, fuzz::is_onnx_op);
  require(of_onnx == 0 || of_onnx == std::ssize(ops),
          "--ops takes our ops or ONNX's, and not both");
  for (const std::string& name : ops) {
    if (of_onnx == 0) within("--ops", [&] { builtin_ops().at(name); });
    require(of_onnx == 0 || std::ranges::count(onnx_ops, name) > 0, "--ops: {}",
            unknown_name("ONNX op", name, {onnx_ops.begin(), onnx_ops.end()}));
  }
  options.takes_ops_of_engines = ops.empty();
  if (ops.empty()) {
    ops = builtin_ops().names();
    ops.insert(ops.end(), onnx_ops.begin(), onnx_ops.end());
  }
  ops = ops_among(ops);
  options.plan = {seed.value_or(std::random_device()() % 1'000'000'000), ops, engines.settings()};
  options.shard = shard_from(shard);
  require(options.plan.seed >= 0 && options.plan.seed < std::int64_t{1} << 53,
          "--seed must be from 0 to 2^53 - 1");
  require(seed || shard.empty(), "--shard needs --seed, so that all shards run one campaign");
  require(options.cases.value_or(1) > 0, "--cases must be at least 1");
  require(options.findings.value_or(1) > 0, "--findings must be at least 1");
  require(options.seconds.value_or(1) > 0, "--seconds must be above 0");
  if (!options.cases && !options.seconds)
    std::tie(options.seconds, options.overtime) = std::pair{default_seconds, default_overtime};
  if (options.folder.empty()) options.folder = "findings";
  check_creatable(options.folder);
  const fuzz::RunOptions pool = pool_options();
  show(fmt::format("fuzzing with --seed {}\n", options.plan.seed));
  fuzz::Record record = run_campaign(options, pool);
  record.has_named_ops = !options.takes_ops_of_engines;
  complain(record.errors);
  return outputs.conclude(record);
}

ExitStatus ShrinkCommand::run() const {
  require(seconds > 0, "--seconds must be above 0");
  // Only a case file holds the settings that a fault needs, so there is always one.
  const std::string case_file = is_model(out) ? out + ".json" : out;
  const fuzz::LoadedCase loaded = load_one_case(file, model);
  fuzz::Case whole = loaded.test_case;
  whole.is_network = false;
  // In the case itself, the settings can be shrunk too.
  whole.settings = engines.settings().overlaid(whole.settings);
  const fuzz::RunOptions options = run_options({engines.lists, {}, engines.device});

  const std::unique_ptr<fuzz::Worker> worker = options.make_worker();
  fuzz::Record record{worker->engines()};
  ResultFiles files = claim_shrunk_files(*this, case_file, loaded, record.engines);
  const Stopwatch stopwatch;
  fuzz::Verdict verdict = worker->check(whole, record.tally);
  if (verdict.findings.empty() && !verdict.losses.empty()) {
    whole = expecting_no_loss(whole, verdict.losses[0], fuzz::builtin_entries());
    verdict = (*worker)(whole);
  }
  record.tally.count(verdict);
  record.seconds = stopwatch.seconds();
  require(!verdict.findings.empty(),
          "{}: the case {}, so there is nothing to shrink; pass the --engines and --set with which "
          "it failed",
          printable(file),
          verdict.passed() ? "does not fail" : "is skipped (" + printable(verdict.reason) + ")");
  const fuzz::Finding& first = verdict.findings[0];
  const auto shrink_from = [&](const fuzz::Case& start) {
    return investigate(*worker, start, first,
                       {.time_limit = Seconds(seconds), .on_progress = options.on_shrinking});
  };
  // Each run of a whole network is dear, and what follows a wrong layer seldom matters.
  auto shrunk = loaded.test_case.is_network && !first.cause && first.nodes.empty()
                    ? shrink_from(whole.prefix(first.step))
                    : std::nullopt;
  if (!shrunk) shrunk = shrink_from(whole);
  require(shrunk.has_value(),
          "{}: the case failed once, but not again, so it cannot be shrunk: run `lockstep check` "
          "on it a few times, to see how often it fails",
          printable(file));
  fuzz::Case& small = shrunk->test_case;
  std::string sizes =
      fmt::format("{} became {}", fuzz::count_text(std::ssize(whole.graph.steps()), "step"),
                  small.graph.steps().size());
  bool needs_export = false;
  if (small.has_nodes()) {
    sizes =
        fmt::format("the model became {}",
                    fuzz::count_text(std::ssize(small.model->json.at("nodes").as_list()), "node"));
  } else {
    std::tie(small.model, small.outputs) = std::pair(nullptr, fuzz::ByName<std::string>());
    needs_export = is_model(out);
  }
  files.replace([&] {
    shrunk->finding.onnx = save_finding(case_file, {small}, shrunk->finding, record.engines);
    if (needs_export) {
      within(
          fmt::format("the case is in {}, but cannot be {}", printable(case_file), printable(out)),
          [&] { save_as_model(out, small); });
    }
  });

  fuzz::Finding& finding = record.findings.emplace_back(shrunk->finding);
  std::tie(finding.name, finding.file, finding.needs) =
      std::tie(whole.name, case_file, small.settings);
  finding.node = first.node;
  finding.replay = options.replay_of(case_file);
  show_finding(finding, {&small});
  show(fmt::format("{}, in {}{}\n", sizes, printable(case_file),
                   shrunk->is_unfinished ? "; time ran out, so more --seconds may help" : ""));
  if (needs_export)
    show(fmt::format("and as a model in {0}, with its inputs in {0}.inputs\n", printable(out)));
  if (outputs.verbose) show(summarise(record, paint(), fuzz::Detail::verbose));
  return outputs.write_reports(record) ? found_fault : bad_input;
}

}  // namespace lockstep::cli
