#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdio>

#include "tools/cli/commands.h"

namespace lockstep::cli {
namespace {

/// An option that may be repeated, and takes one word each time.
CLI::Option* add_list(CLI::App& line, const char* name, std::vector<std::string>& values,
                      const char* help) {
  return line.add_option(name, values, help)->allow_extra_args(false);
}

/// A variable that is not set must not turn the option off.
CLI::Option* add_file(CLI::App& line, const char* name, std::string& path, const char* help) {
  return line.add_option(name, path, help)->check([](const std::string& given) {
    return std::string(given.empty() ? "the file's name is empty" : "");
  });
}

CLI::Option* add_allow_unproven(CLI::App& line, Outputs& outputs) {
  return line.add_flag_callback(
      "--allow-unproven", [&outputs] { outputs.proof = fuzz::Proof::waived; },
      "Pass even if some of what was asked for could not be checked");
}

void add_page(CLI::App& line, Outputs& outputs) {
  add_file(line, "--html", outputs.html, "Also write the report as one HTML page");
  line.add_flag_callback(
          "--strict", [&outputs] { outputs.proof = fuzz::Proof::demanded; },
          "Fail if a step is only statistical, or unproven")
      ->excludes(add_allow_unproven(line, outputs));
}

void add_reports(CLI::App& line, Outputs& outputs) {
  add_file(line, "--junit", outputs.junit, "Also write the report as JUnit XML");
  add_page(line, outputs);
}

void add_jobs(CLI::App& line, std::optional<int>& jobs) {
  line.add_option("--jobs", jobs,
                  "Worker processes (default: one for each core, or one on a real GPU)");
}

void add_timeout(CLI::App& line, double& seconds) {
  line.add_option("--timeout", seconds, "The seconds after which a step is a hang (default: 120)");
}

std::array<CLI::Option*, 4> add_margins(CLI::App& line, fuzz::Margins& margins) {
  return {
      line.add_option("--margin", margins.error,
                      "The share by which an error may grow (default: 0.25)"),
      line.add_option("--memory-margin", margins.memory,
                      "The share by which peak memory may grow (default: 0.1)"),
      line.add_option("--free-ulps", margins.free_ulps,
                      "An error of up to so many ULP is never drift (default: 0.5)"),
      line.add_option("--free-bytes", margins.free_bytes,
                      "Memory that grows by up to so many bytes is never drift (default: 256)")};
}

void add_model_inputs(CLI::App& line, ModelOptions& model) {
  const std::vector<CLI::Option*> options{
      add_list(line, "--input", model.files,
               "An input of a model, as NAME=FILE: .npy, .npz, .safetensors, .pb, .png or .jpg"),
      add_list(line, "--shape", model.shapes,
               "The shape of a random input, as NAME=1,3,224,224; or a named axis, as batch=1"),
      line.add_option("--seed", model.seed, "The seed of random inputs (default: 1)"),
      line.add_option("--resize", model.resize,
                      "A picture's size, as HEIGHT,WIDTH (default: the model's)")
          ->delimiter(',')
          ->expected(1, 2)
          ->allow_extra_args(false),
      line.add_option("--pixel-mean", model.mean,
                      "Taken from a picture's 0 to 255: one number, or R,G,B")
          ->delimiter(',')
          ->allow_extra_args(false),
      line.add_option("--pixel-scale", model.scale, "Then multiplies it (default: 1/255)")
          ->delimiter(',')
          ->allow_extra_args(false),
      line.add_option("--layout", model.layout, "A picture's axes (default: the model's)")
          ->check(CLI::IsMember({"nchw", "nhwc"})),
      line.add_flag("--bgr", model.bgr, "Put a picture's blue first")};
  line.callback([options, &model] {
    for (const CLI::Option* option : options) {
      const bool is_list = option->get_delimiter() == ',' && option->count() > 0;
      for (const std::string& value :
           is_list ? std::vector{join(option->results(), ",")} : option->results())
        model.words += " " + shell_word(option->get_name() + "=" + value);
    }
  });
}

// Each adds the options of one kind of command, after those of the kind that it extends.

void add_options(CLI::App& line, CheckingCommand& command) {
  add_list(line, "--engines", command.engines.lists,
           "The engines to test: cpu, gl, onnxruntime, onnxruntime-web, opencv, openvino or "
           "exec:COMMAND (default: cpu,gl)");
  add_timeout(line, command.timeout);
  add_list(line, "--rtol", command.rtol,
           "The relative difference allowed between engines, as NUMBER or OP=NUMBER");
  add_list(line, "--atol", command.atol, "The absolute difference, in the same way");
}

void add_options(CLI::App& line, WorkerPoolCommand& command) {
  add_options(line, static_cast<CheckingCommand&>(command));
  add_jobs(line, command.jobs);
  add_file(line, "--known", command.known, "A list of accepted findings, or an earlier report");
  line.add_option(
      "--filter", command.filter,
      "Only the cases (for check) or ops whose name has this text, or fits this pattern");
  add_reports(line, command.outputs);
}

void add_options(CLI::App& line, BaselineCommand& command) {
  add_options(line, static_cast<WorkerPoolCommand&>(command));
  fuzz::BaselineOptions& options = command.baseline;
  CLI::Option* baseline = add_file(line, "--baseline", options.path,
                                   "Fail where error or memory has grown since this file");
  line.add_flag("--update-baseline", options.update, "Record this run in that file")
      ->needs(baseline);
  line.add_flag("--across-devices", options.across_devices, "Take a baseline of another device")
      ->needs(baseline);
  for (CLI::Option* margin : add_margins(line, options.margins)) margin->needs(baseline);
}

void add_options(CLI::App& line, FuzzCommand& command) {
  add_options(line, static_cast<WorkerPoolCommand&>(command));
  fuzz::CampaignOptions& campaign = command.campaign;
  line.add_option("--seed", command.seed, "The campaign's seed (default: a new one)");
  line.add_option("--cases", campaign.cases, "Stop after this many cases");
  line.add_option("--seconds", campaign.seconds,
                  "Stop after this long (default, without --cases: 30, or until all is covered)");
  add_list(line, "--ops", campaign.plan.ops, "The ops under test, as a,b (default: all)")
      ->delimiter(',');
  line.add_option("--out", campaign.folder, "The folder for findings (default: findings)");
  line.add_option("--findings", campaign.findings, "Stop after this many distinct findings");
  line.add_option("--shard", command.shard, "Run only part I of N of the campaign, as I/N");
  line.add_flag("--shrink-hangs", campaign.shrink_hardware_hangs,
                "Shrink a hang even on a real GPU");
}

void add_options(CLI::App& line, CheckCommand& command) {
  add_options(line, static_cast<BaselineCommand&>(command));
  line.add_option("PATH", command.paths,
                  "A .json, .jsonl or .onnx file, or a folder (default: the qualification suite)");
  add_model_inputs(line, command.model);
}

void add_options(CLI::App& line, DiffCommand& command) {
  line.add_option("FILE", command.files,
                  "Two reports or baselines, the earlier first; or a model, and its conversion")
      ->required()
      ->expected(2);
  add_margins(line, command.margins);
  add_model_inputs(line, command.model);
  add_list(
      line, "--engines", command.engines.lists,
      "The engine that runs both models: cpu, gl, or one that takes whole models (default: cpu)");
  line.add_option("--tolerance", command.tolerance,
                  "Of each output's error, as a share of its largest value (default: 0.01)");
  add_file(line, "--out", command.out,
           "The folder for two small models that show the first finding");
  add_file(line, "--html", command.outputs.html, "Also write the report as one HTML page");
  add_allow_unproven(line, command.outputs);
}

void add_options(CLI::App& line, ShrinkCommand& command) {
  add_options(line, static_cast<CheckingCommand&>(command));
  line.add_option("CASE", command.file, "A file with one case, or a model")->required();
  add_model_inputs(line, command.model);
  line.add_option("--out", command.out, "The file for the smaller case, or a .onnx")->required();
  line.add_option("--seconds", command.seconds, "Stop after this long (default: 60)");
}

void add_options(CLI::App& line, MergeCommand& command) {
  line.add_option("REPORT", command.reports, "A file from fuzz --json, or a folder of them")
      ->required();
  add_reports(line, command.outputs);
}

void add_options(CLI::App& line, CompareCommand& command) {
  line.add_option("REPORT", command.reports, "A device's file from check, accuracy or fuzz --json")
      ->required();
  add_page(line, command.outputs);
}

void add_options(CLI::App& line, QualifyCommand& command) {
  add_list(line, "--engines", command.engines.lists, "The engines to qualify (default: cpu,gl)");
  add_file(line, "--out", command.out, "A new folder for the results (default: qualification)");
  line.add_option("--seconds", command.seconds, "End within this time (default: 600)");
  line.add_option("--seed", command.seed, "The campaign's seed (default: a new one)");
  add_jobs(line, command.jobs);
  add_timeout(line, command.timeout);
  add_allow_unproven(line, command.outputs);
}

void add_options(CLI::App& line, RunCommand& command) {
  line.add_option("CASE", command.file, "A file with one case, or a model")->required();
  add_model_inputs(line, command.model);
  add_list(line, "--engine", command.engines.lists, "cpu, gl or exec:COMMAND")->required();
  line.add_option("--out", command.out, "The folder for the .npy files")->required();
  add_timeout(line, command.timeout);
}

void add_options(CLI::App& line, PrecisionCommand& command) {
  add_list(line, "--engines", command.engines.lists,
           "The engine that verifies the cure: gl, or one that takes whole models (default: gl)");
  line.add_option("CASE", command.file, "A model, or a file with one case")->required();
  add_model_inputs(line, command.model);
  line.add_option("--tolerance", command.tolerance,
                  "Of each output's error, as a share of its largest value (default: 0.01)");
  line.add_option("--format", command.format, "The narrow format (default: float16)")
      ->check(CLI::IsMember({"float16", "bfloat16"}));
  line.add_flag("--narrow-sums", command.narrow_sums, "Model an engine that also adds in it");
  add_list(line, "--range", command.ranges, "All that an input can hold, as NAME=LOW,HIGH");
  line.add_flag("--only-given", command.only_given, "Try no variations of the samples");
  line.add_flag("--no-verify", command.unverified, "Do not run the cure on the GL engine");
  add_allow_unproven(line, command.outputs);
  add_file(line, "--out", command.out, "The file for the mixed model");
  add_file(line, "--html", command.outputs.html, "Also write the report as one HTML page");
}

void add_options(CLI::App& line, BenchCommand& command) {
  add_list(line, "--engines", command.engines.lists, "The engines to time (default: cpu,gl)");
  line.add_option("WORKLOAD", command.workloads, "A workload's name, or a model (default: all)");
  add_model_inputs(line, command.model);
  line.add_option("--seconds", command.seconds, "How long to repeat each (default: 1)");
  line.add_option("--scale", command.scale, "Makes the first axis of each so many times longer");
  add_allow_unproven(line, command.outputs);
}

void add_options(CLI::App& line, TuneCommand& command) {
  line.add_option("WORKLOAD", command.workloads, "A model, or a workload of bench (default: all)");
  add_model_inputs(line, command.model);
  add_file(line, "--out", command.out, "The plan to write, or to add to")->required();
  line.add_option("--seconds", command.seconds, "How long to search, in all (default: 120)");
  add_allow_unproven(line, command.outputs);
}

void add_options(CLI::App& line, InfoCommand& command) {
  line.add_option("FILE", command.file, "A model to describe");
  add_model_inputs(line, command.model);
}

void add_options(CLI::App& line, OpsCommand& command) {
  line.add_flag("--markdown", command.markdown, "Print the table of docs/ops.md");
}

void add_options(CLI::App& line, ProbeCommand& command) {
  line.add_option("--first", command.first_trap);
}

/// The words that were given for any of these options.
std::vector<std::string> given(const CLI::App& line, std::initializer_list<const char*> names) {
  std::vector<std::string> words;
  for (const char* name : names) {
    if (const CLI::Option* option = line.get_option_no_throw(name))
      words.insert(words.end(), option->results().begin(), option->results().end());
  }
  return words;
}

ExitStatus run(const CLI::App& line, const Command& command) {
  command.outputs.claim(
      given(line, {"PATH", "FILE", "CASE", "REPORT", "--baseline", "--known", "--out"}),
      join(given(line, {"--out"})));
  try {
    if (line.get_name() != "worker") complain(command.engines.idle_settings());
    return command.run();
  } catch (const std::exception& error) {
    // Or CI would publish the reports of an earlier run, which may have passed.
    if (line.get_option_no_throw("--junit") != nullptr)
      command.outputs.write_reports({.errors = {error.what()}});
    throw;
  }
}

ExitStatus run(int count, char** words) {
  CLI::App app("Differential testing of tensor engines, with a float64 referee", "lockstep");
  app.set_version_flag("--version", "lockstep " + fuzz::lockstep_version());
  app.require_subcommand(0, 1);
  std::map<const CLI::App*, std::unique_ptr<Command>> commands;
  const auto add = [&]<class Kind>(const char* name, Kind command, const char* help) -> CLI::App& {
    CLI::App& line = *app.add_subcommand(name, help);
    auto kept = std::make_unique<Kind>(std::move(command));
    kept->outputs.command = name;
    add_list(line, "--set", kept->engines.assignments,
             "An engine setting, as KEY=VALUE; `info` lists them");
    add_file(line, "--json", kept->outputs.json, "Also write the result to this file, as JSON");
    line.add_option("--device", kept->engines.device.name,
                    "A GL device's index, or part of its name");
    line.add_flag("--require-hardware", kept->engines.device.require_hardware,
                  "Refuse a software renderer");
    add_options(line, *kept);
    commands[&line] = std::move(kept);
    return line;
  };
  add("fuzz", FuzzCommand(), "Generate cases, check them, and shrink what fails");
  add("check", CheckCommand(), "Check case files, and folders of them");
  add("accuracy", AccuracyCommand(),
      "Measure the error of each op, and of the driver's own functions");
  add("qualify", QualifyCommand(), "Test, measure and time a new device, into one folder");
  add("precision", PrecisionCommand(), "Find the nodes that cannot be half precision, and why");
  add("diff", DiffCommand(), "Find where a converted model went wrong, or compare two reports");
  add("shrink", ShrinkCommand(), "Reduce a failing case");
  add("merge", MergeCommand(), "Join the JSON reports of a campaign's shards");
  add("compare", CompareCommand(), "Show the reports of several devices side by side");
  add("run", RunCommand(), "Run one case on one engine, and save its results");
  add("bench", BenchCommand(), "Time the standard workloads");
  add("tune", TuneCommand(), "Find the fastest GL tiles on this device, and save them as a plan");
  add("info", InfoCommand(), "Show the devices, their limits and the settings, or a model");
  add("ops", OpsCommand(), "List the ops and their attributes");
  // Only lockstep itself starts these, and an empty group keeps them out of the help.
  add("worker", WorkerCommand(), "").group("");
  add("probe", ProbeCommand(), "").group("");

  try {
    app.parse(count, words);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return held;
  } catch (const CLI::ParseError& error) {
    throw InvalidArgument(printable(error.what()) + "; see lockstep --help");
  }
  for (const CLI::App* line : app.get_subcommands()) return run(*line, *commands.at(line));
  fmt::print(stderr, "{}", app.help());
  return bad_input;
}

int fail(const char* message, ExitStatus status) {
  std::fprintf(stderr, "lockstep: %s\n", message);
  return status;
}

}  // namespace
}  // namespace lockstep::cli

int main(int count, char** words) {
  using namespace lockstep;
  try {
    const cli::ExitStatus status = cli::run(count, words);
    const std::string error = cli::output_error();
    return error.empty() ? status : cli::fail(error.c_str(), std::max(status, cli::bad_input));
  } catch (const DeviceError& error) {
    return cli::fail(error.what(), cli::engine_down);
  } catch (const Unsupported& error) {
    return cli::fail(error.what(), cli::engine_down);
  } catch (const std::bad_alloc&) {
    return cli::fail("the input needs more memory than there is", cli::bad_input);
  } catch (const std::exception& error) {
    return cli::fail(error.what(), cli::bad_input);
  }
}
