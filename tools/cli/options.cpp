#include "tools/cli/options.h"

#include <CLI/App.hpp>

#include "tools/bench/measure.h"

namespace lockstep::cli {
namespace {

/// Adds options under one heading. A `spelling` has the name and the value: `--jobs N`.
struct OptionGroup {
  template <class T>
  CLI::Option* value(const std::string& spelling, T& target, const std::string& help) const {
    const std::size_t space = spelling.find(' ');
    return line.add_option(spelling.substr(0, space), target, help)
        ->option_text(spelling.substr(space + 1))
        ->group(title);
  }

  /// It may be repeated, and takes one word each time.
  template <class T>
  CLI::Option* list(const char* spelling, std::vector<T>& target, const char* help) const {
    return value(spelling, target, help)->allow_extra_args(false);
  }

  /// A variable that is not set must not turn the option off.
  CLI::Option* file(const char* spelling, std::string& path, const char* help) const {
    return value(spelling, path, help)->check([](const std::string& given) {
      return std::string(given.empty() ? "the file's name is empty" : "");
    });
  }

  CLI::Option* flag(const char* name, bool& target, const char* help) const {
    return line.add_flag(name, target, help)->group(title);
  }

  CLI::App& line;
  const char* title;
};

/// `usage` is how the help spells it, such as `[PATH...]`.
template <class T>
CLI::Option* add_argument(CLI::App& line, const char* name, const char* usage, T& target,
                          const std::string& help) {
  return line.add_option(name, target, help)->option_text(usage)->group(heading::arguments);
}

CLI::Option* add_allow_unproven(CLI::App& line, Outputs& outputs) {
  return line
      .add_flag_callback(
          "--allow-unproven", [&outputs] { outputs.proof = fuzz::Proof::waived; },
          "Exit with 0 and a warning, not 4, when part of the work could not be checked. A run "
          "that was interrupted or checked nothing still does not pass")
      ->group(heading::verdict);
}

void add_strictness(CLI::App& line, Outputs& outputs) {
  CLI::Option* strict = line.add_flag_callback(
      "--strict", [&outputs] { outputs.proof = fuzz::Proof::demanded; },
      "Fail unless every step is proved: also when a step passes only a statistical test, cannot "
      "be judged, or loses a model's values to 16-bit storage");
  strict->group(heading::verdict)->excludes(add_allow_unproven(line, outputs));
}

void add_html(CLI::App& line, Outputs& outputs) {
  OptionGroup{line, heading::output}.file("--html FILE", outputs.html,
                                          "Also write the report as one HTML page");
}

void add_verbose(CLI::App& line, Outputs& outputs,
                 const char* help =
                     "Also print what was measured: worst errors, memory, a model's layers, and "
                     "all that was never reached") {
  OptionGroup{line, heading::output}.flag("--verbose", outputs.verbose, help);
}

void add_reports(CLI::App& line, Outputs& outputs) {
  add_verbose(line, outputs);
  add_html(line, outputs);
  OptionGroup{line, heading::output}.file("--junit FILE", outputs.junit,
                                          "Also write the report as JUnit XML");
  add_strictness(line, outputs);
}

CLI::Option* add_engines(CLI::App& line, Command& command, const char* spelling, const char* help) {
  return OptionGroup{line, heading::engines}.list(spelling, command.engines.lists, help);
}

void add_jobs(CLI::App& line, std::optional<int>& jobs) {
  OptionGroup{line, heading::engines}.value(
      "--jobs N", jobs, "Worker processes (default: one for each core, or one on a real GPU)");
}

void add_timeout(CLI::App& line, double& seconds) {
  OptionGroup{line, heading::engines}.value(
      "--timeout SECONDS", seconds, "A step that takes longer counts as a hang (default: 120)");
}

void add_campaign_seed(CLI::App& line, std::optional<std::int64_t>& seed) {
  OptionGroup{line, heading::own}.value(
      "--seed N", seed,
      "The same seed generates the same cases (default: a new seed, which is printed)");
}

std::array<CLI::Option*, 4> add_margins(CLI::App& line, fuzz::Margins& margins) {
  const OptionGroup drift{line, heading::drift};
  return {drift.value("--margin SHARE", margins.error,
                      "How much a step's error may grow (default: 0.25, which is 25%)"),
          drift.value("--free-ulps X", margins.free_ulps,
                      "An error of up to X units in the last place is never drift (default: 0.5)"),
          drift.value("--memory-margin SHARE", margins.memory,
                      "How much a step's peak memory may grow (default: 0.1)"),
          drift.value("--free-bytes N", margins.free_bytes,
                      "Growth of up to N bytes is never drift (default: 256)")};
}

void add_model_inputs(CLI::App& line, ModelOptions& model) {
  const OptionGroup inputs{line, heading::model};
  const std::vector<CLI::Option*> options{
      inputs.list("--input NAME=FILE", model.files,
                  "An input's values: .npy, .npz, .safetensors, .pb, .png or .jpg. NAME= may be "
                  "left out for a model with one input, or an archive with the model's names. May "
                  "be repeated"),
      inputs.list("--shape NAME=SIZES", model.shapes,
                  "The shape of a random input, as x=1,3,224,224; or the size of a named axis, as "
                  "batch=1. May be repeated"),
      inputs.value("--seed N", model.seed,
                   "An input without a file is random, from this seed: floats from -1 to 1, "
                   "integers 0 or 1 (default: 1)"),
      inputs.list("--resize H,W", model.resize, "A picture's size (default: the model's)")
          ->delimiter(',')
          ->expected(1, 2)
          ->allow_extra_args(false),
      inputs
          .list("--pixel-mean M", model.mean,
                "A pixel of 0 to 255 becomes (pixel - M) * S. M is one number, or R,G,B "
                "(default: 0)")
          ->delimiter(','),
      inputs
          .list("--pixel-scale S", model.scale,
                "One number, or R,G,B (default: 1/255, or 1 for an integer input)")
          ->delimiter(','),
      inputs.value("--layout nchw|nhwc", model.layout, "A picture's axes (default: the model's)")
          ->check(CLI::IsMember({"nchw", "nhwc"})),
      inputs.flag("--bgr", model.bgr, "Order a picture's channels as blue, green, red")};
  line.callback([options, &model] {
    for (const CLI::Option* option : options) {
      const bool is_list = option->get_delimiter() == ',' && option->count() > 0;
      for (const std::string& value :
           is_list ? std::vector{join(option->results(), ",")} : option->results())
        model.words += " " + shell_word(option->get_name() + "=" + value);
    }
  });
}

void add_workloads(CLI::App& line, std::vector<std::string>& workloads) {
  add_argument(line, "WORKLOAD", "[WORKLOAD...]", workloads,
               "A .onnx model, or a standard workload (default: all of those): " +
                   join(collect<std::string>(bench::workloads(), &bench::Workload::name)));
}

void add_case(CLI::App& line, std::string& file) {
  add_argument(line, "CASE", "CASE", file, "A .onnx model, or a case file with one case")
      ->required();
}

// Each of the next three adds its options after those of the one before.

void add_checking_options(CLI::App& line, CheckingCommand& command) {
  add_engines(line, command, "--engines A,B",
              "The engines to test: cpu, gl, onnxruntime, onnxruntime-web, opencv, openvino, or "
              "exec:COMMAND for your own adapter, which takes the rest of the value. May be "
              "repeated (default: cpu,gl)");
  add_timeout(line, command.timeout);
  const OptionGroup verdict{line, heading::verdict};
  verdict.list("--rtol [OP=]X", command.rtol,
               "Also hold the engines to each other, within this relative tolerance, for all ops "
               "or for one. The reference's bounds still apply. May be repeated");
  verdict.list("--atol [OP=]X", command.atol, "The absolute tolerance that goes with --rtol");
}

void add_pool_options(CLI::App& line, WorkerPoolCommand& command, const char* filter_help) {
  add_checking_options(line, command);
  add_jobs(line, command.jobs);
  OptionGroup{line, heading::own}.value("--filter PATTERN", command.filter, filter_help);
  OptionGroup{line, heading::verdict}.file(
      "--known FILE", command.known,
      "Accept the findings in FILE, which is an earlier --json report or a JSON list. Their cases "
      "count as known, not as passed or failed");
  add_reports(line, command.outputs);
}

void add_baseline_options(CLI::App& line, BaselineCommand& command, const char* filter_help) {
  add_pool_options(line, command, filter_help);
  const OptionGroup drift{line, heading::drift};
  fuzz::BaselineOptions& options = command.baseline;
  CLI::Option* baseline = drift.file(
      "--baseline FILE", options.path,
      "Fail where a step's error or memory has grown since FILE was recorded. The other options "
      "of this group need it");
  drift.flag("--update-baseline", options.update, "Record this run in that file")->needs(baseline);
  drift.flag("--across-devices", options.across_devices, "Accept a baseline from another device")
      ->needs(baseline);
  for (CLI::Option* margin : add_margins(line, options.margins)) margin->needs(baseline);
}

constexpr const char* op_filter_help =
    "Only the ops whose name contains this text, or matches it as a shell pattern";

}  // namespace

void add_common_options(CLI::App& line, Command& command) {
  const OptionGroup engines{line, heading::engines};
  engines.list("--set KEY=VALUE", command.engines.assignments,
               "An engine setting, such as storage=f16; `lockstep info` lists them. May be "
               "repeated");
  engines.value("--device INDEX|NAME", command.engines.device.name,
                "The GL device, by its index in `lockstep info` or part of its name (default: a "
                "GPU if there is one). hostile[:NAME] makes it behave as badly as GL allows");
  engines.flag("--require-hardware", command.engines.device.require_hardware,
               "Exit with 3 if the device is a software renderer");
  OptionGroup{line, heading::output}.file("--json FILE", command.outputs.json,
                                          "Also write the result as JSON");
}

void add_options(CLI::App& line, FuzzCommand& command) {
  const OptionGroup own{line, heading::own};
  fuzz::CampaignOptions& campaign = command.campaign;
  own.value("--seconds SECONDS", campaign.seconds,
            "Stop after this long (default, without --cases: 30, and up to 150 more while new ops "
            "or kernel paths are still reached)");
  own.value("--cases N", campaign.cases, "Stop after N cases, counted over all shards");
  own.value("--findings N", campaign.findings, "Stop after N distinct findings");
  add_campaign_seed(line, command.seed);
  own.list("--ops A,B", campaign.plan.ops,
           "The ops under test, from `lockstep ops`. ONNX's names, such as Conv, generate ONNX "
           "models (default: every op that all the engines have)")
      ->delimiter(',');
  add_pool_options(line, command, op_filter_help);
  own.value("--shard I/N", command.shard,
            "Run only part I of N, counting from 0 or from 1. It needs --seed, and `lockstep "
            "merge` joins the reports");
  own.flag("--shrink-hangs", campaign.shrink_hardware_hangs,
           "Shrink a hang even on a real GPU, where each try may reset the device");
  own.value("--out DIR", campaign.folder, "The folder for failing cases (default: findings)");
}

void add_options(CLI::App& line, CheckCommand& command) {
  add_argument(line, "PATH", "[PATH...]", command.paths,
               "A .onnx model, a .json or .jsonl case file, or a folder of them (default: the "
               "built-in qualification suite)");
  add_baseline_options(
      line, command,
      "Only the cases whose name contains this text, or matches it as a shell pattern");
  add_model_inputs(line, command.model);
}

void add_options(CLI::App& line, AccuracyCommand& command) {
  add_baseline_options(line, command, op_filter_help);
  line.get_option("--verbose")
      ->description("Print every op, the driver's own functions and quirks, and the run's details");
}

void add_options(CLI::App& line, DiffCommand& command) {
  add_argument(line, "FILE", "FILE FILE", command.files,
               "A .onnx model and then its conversion; or two --json reports or baselines, the "
               "earlier first")
      ->required()
      ->expected(2);
  const OptionGroup own{line, heading::own};
  own.value("--tolerance SHARE", command.tolerance,
            "For models: the error that narrower types may cause in an output, as a share of its "
            "largest value (default: 0.01). A difference that rounding does not explain fails "
            "at any tolerance, if the inputs reach it");
  own.file("--out DIR", command.out,
           "For models: write two small models that show the first finding");
  add_engines(line, command, "--engines NAME",
              "For models: the engine that runs both, and is checked on both: cpu, gl, or an ONNX "
              "engine such as onnxruntime (default: cpu)");
  add_margins(line, command.margins);
  add_model_inputs(line, command.model);
  add_html(line, command.outputs);
  add_allow_unproven(line, command.outputs);
}

void add_options(CLI::App& line, ShrinkCommand& command) {
  add_case(line, command.file);
  const OptionGroup own{line, heading::own};
  own.value("--out FILE", command.out, "Where to write the smaller case: a .json or a .onnx file")
      ->required();
  own.value("--seconds SECONDS", command.seconds, "Stop after this long (default: 60)");
  add_checking_options(line, command);
  add_model_inputs(line, command.model);
  add_verbose(line, command.outputs, "Also print what was measured on the case before shrinking");
}

void add_options(CLI::App& line, MergeCommand& command) {
  add_argument(line, "REPORT", "REPORT...", command.reports,
               "A file from `fuzz --shard --json`, or a folder of them. All must come from one "
               "version of lockstep")
      ->required();
  add_reports(line, command.outputs);
}

void add_options(CLI::App& line, CompareCommand& command) {
  add_argument(line, "REPORT", "REPORT...", command.reports,
               "One --json report for each device, from check, accuracy or fuzz")
      ->required();
  add_html(line, command.outputs);
  add_strictness(line, command.outputs);
}

void add_options(CLI::App& line, QualifyCommand& command) {
  const OptionGroup own{line, heading::own};
  own.file("--out DIR", command.out,
           "A new or empty folder for the reports, logs and baseline (default: qualification)");
  own.value("--seconds SECONDS", command.seconds,
            "End within this time, which is at least 20 (default: 600)");
  add_campaign_seed(line, command.seed);
  add_engines(line, command, "--engines A,B", "cpu, gl or both (default: cpu,gl)");
  add_jobs(line, command.jobs);
  add_timeout(line, command.timeout);
  add_allow_unproven(line, command.outputs);
}

void add_options(CLI::App& line, RunCommand& command) {
  add_case(line, command.file);
  OptionGroup{line, heading::own}
      .value("--out DIR", command.out,
             "The folder for the results: output_K.npy for a model, and NAME.npy for a case")
      ->required();
  add_engines(line, command, "--engine NAME", "cpu, gl, or exec:COMMAND for your own adapter")
      ->required();
  add_timeout(line, command.timeout);
  add_model_inputs(line, command.model);
}

void add_options(CLI::App& line, PrecisionCommand& command) {
  add_case(line, command.file);
  const OptionGroup own{line, heading::own};
  own.value("--tolerance SHARE", command.tolerance,
            "The error allowed in an output, as a share of its largest value (default: 0.01)");
  own.file("--out FILE", command.out,
           "Write the mixed model: 16-bit, except for the nodes that need float32");
  own.value("--format NAME", command.format,
            "float16, or bfloat16, for which --out needs opset 22 (default: float16)")
      ->check(CLI::IsMember({"float16", "bfloat16"}));
  own.flag("--narrow-sums", command.narrow_sums,
           "Assume an engine that also adds in 16 bits, as many phones do");
  own.list("--range NAME=LOW,HIGH", command.ranges,
           "All the values that an input can hold, such as timestep=0,999. The variations of the "
           "samples span this range. May be repeated");
  own.flag("--only-given", command.only_given,
           "Try only the given samples, and no variations of them");
  own.flag("--no-verify", command.unverified,
           "Do not run the mixed model on a real engine, so that no GL device is needed");
  add_engines(line, command, "--engines NAME",
              "The engine that verifies the mixed model: gl, or an ONNX engine such as "
              "onnxruntime (default: gl)");
  add_model_inputs(line, command.model);
  CLI::Option* input = line.get_option("--input");
  input->description(input->get_description() + ". FILE may be a folder of samples");
  add_allow_unproven(line, command.outputs);
  add_html(line, command.outputs);
}

void add_options(CLI::App& line, BenchCommand& command) {
  add_workloads(line, command.workloads);
  const OptionGroup own{line, heading::own};
  own.value("--seconds SECONDS", command.seconds, "How long to repeat each workload (default: 1)");
  own.value("--scale N", command.scale,
            "Make the first axis of each standard workload N times longer (default: 1)");
  add_engines(line, command, "--engines A,B",
              "The engines to time: cpu, gl, or for a model an ONNX engine such as onnxruntime "
              "(default: cpu,gl)");
  add_model_inputs(line, command.model);
  add_allow_unproven(line, command.outputs);
}

void add_options(CLI::App& line, TuneCommand& command) {
  add_workloads(line, command.workloads);
  const OptionGroup own{line, heading::own};
  own.file("--out FILE", command.out,
           "The plan to write, or to add to. --set tuned_plan=FILE then uses it")
      ->required();
  own.value("--seconds SECONDS", command.seconds, "How long to search, in all (default: 120)");
  add_model_inputs(line, command.model);
  add_allow_unproven(line, command.outputs);
}

void add_options(CLI::App& line, InfoCommand& command) {
  add_argument(line, "FILE", "[MODEL]", command.file,
               "A .onnx model, to show its inputs, outputs and ops instead");
  add_model_inputs(line, command.model);
  add_verbose(line, command.outputs, "Also list each engine's kernel paths and size thresholds");
}

void add_options(CLI::App& line, OpsCommand& command) {
  OptionGroup{line, heading::output}.flag("--markdown", command.markdown,
                                          "Print the ops as a Markdown table");
}

void add_options(CLI::App& line, WorkerCommand& command) { add_checking_options(line, command); }

void add_options(CLI::App& line, ProbeCommand& command) {
  line.add_option("--first", command.first_trap);
}

}  // namespace lockstep::cli
