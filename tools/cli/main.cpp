#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdio>

#include "tools/cli/options.h"

namespace lockstep::cli {
namespace {

constexpr const char* program_footer = R"(Examples:
  lockstep fuzz                  Test the built-in engines on generated cases for 30 seconds
  lockstep check model.onnx      Check each layer of a model
  lockstep fuzz --help           Show the options of a command

Exit status:
  0  Everything passed
  1  Something is wrong: the output has a finding
  2  Bad usage, a bad input file, or output that could not be written
  3  An engine or its device could not start
  4  Nothing was found wrong, but something could not be checked; the last line says what)";

/// What the help says of a command.
struct CommandHelp {
  const char* name;
  const char* purpose;
  /// Each is what follows the command's name.
  std::vector<std::string> examples;
  /// What its exit status means, where that could surprise.
  std::string exit_status;

  std::string footer() const {
    std::string text = "Examples:";
    for (const std::string& example : examples)
      text += fmt::format("\n  lockstep {}{}{}", name, example.empty() ? "" : " ", example);
    return exit_status.empty() ? text : text + "\n\nExit status: " + exit_status;
  }
};

using Commands = std::map<const CLI::App*, std::unique_ptr<Command>>;

Commands add_commands(CLI::App& program) {
  Commands commands;
  const char* group = "";
  const auto add = [&]<class Kind>(Kind command, const CommandHelp& help) {
    CLI::App& line = *program.add_subcommand(help.name, help.purpose);
    line.group(group)->footer(help.footer());
    auto kept = std::make_unique<Kind>(std::move(command));
    kept->outputs.command = help.name;
    add_options(line, *kept);
    add_common_options(line, *kept);
    commands[&line] = std::move(kept);
  };
  // Only lockstep itself starts these, and an empty group keeps them out of the help.
  add(WorkerCommand(), {"worker", ""});
  add(ProbeCommand(), {"probe", ""});

  group = "Find bugs";
  add(FuzzCommand(),
      {"fuzz",
       "Test engines on generated cases, and shrink each failure to a small case file",
       {"", "--ops matmul,conv2d --seconds 600", "--engines onnxruntime --seed 7 --cases 1000"}});
  add(CheckCommand(), {"check",
                       "Check every step of models, case files or the built-in suite",
                       {"model.onnx --input image=cat.png", "findings/",
                        "--baseline baseline.json --update-baseline"}});
  add(ShrinkCommand(),
      {"shrink",
       "Reduce a failing case or model to a small one that fails in the same way",
       {"failing.json --out small.json", "model.onnx --engines onnxruntime --out small.onnx"},
       "1 when the smaller case is written, since it still fails; 2 if the case passes."});

  group = "Study a model";
  add(DiffCommand(),
      {"diff",
       "Find the node where a converted model went wrong, or compare two reports",
       {"original.onnx converted.onnx --input x=sample.npy", "yesterday.json today.json"},
       "1 if the conversion has a finding, or the later report is worse."});
  add(PrecisionCommand(), {"precision",
                           "Find the nodes of a model that cannot be half precision, and why",
                           {"model.onnx --input x=sample.npy --out mixed.onnx"},
                           "0 if the whole model can be half precision, and 1 if not."});
  add(RunCommand(),
      {"run",
       "Run a model or a case on one engine, and save the results without checking them",
       {"model.onnx --input x=sample.npy --engine gl --out results"}});

  group = "Test devices";
  add(QualifyCommand(), {"qualify",
                         "Test a new device: run check, accuracy, bench and fuzz, with one report",
                         {"--require-hardware --out my-gpu"}});
  add(AccuracyCommand(), {"accuracy",
                          "Measure each op's error, and the rtol and atol that it needs",
                          {"--verbose", "--filter exp --set storage=f16"}});
  add(CompareCommand(), {"compare",
                         "Show the reports of several devices side by side",
                         {"laptop.json phone.json --html devices.html"},
                         "1 if any device has a finding."});
  add(MergeCommand(), {"merge",
                       "Join the reports of a fuzz run that was split with --shard",
                       {"shard*.json --json all.json"}});

  group = "Measure speed";
  add(BenchCommand(), {"bench",
                       "Time models or the standard workloads, and check their answers",
                       {"matmul512 softmax", "model.onnx --engines cpu,onnxruntime"}});
  add(TuneCommand(),
      {"tune",
       "Find the GL engine's fastest tile sizes on this device, and save them as a plan",
       {"model.onnx --out plan.json"}});

  group = "Look things up";
  add(InfoCommand(), {"info",
                      "Show the devices, engines and settings, or what a model needs",
                      {"", "model.onnx"}});
  add(OpsCommand(), {"ops", "List the ops, with their attributes and allowed errors", {""}});
  return commands;
}

std::string usage_error(const CLI::App& program, const CLI::ParseError& error) {
  const std::vector<CLI::App*> chosen = program.get_subcommands();
  const std::vector<std::string> strays = program.remaining(true);
  std::string message = printable(error.what());
  std::vector<std::string> known;
  if (chosen.empty()) {
    for (const CLI::App* line : program.get_subcommands({})) {
      if (!line->get_group().empty()) known.push_back(line->get_name());
    }
  } else {
    for (const CLI::Option* option : chosen[0]->get_options()) known.push_back(option->get_name());
  }
  // A misplaced word is best left to the parser's own message.
  if (dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr && !strays.empty() &&
      strays[0].starts_with('-') != chosen.empty()) {
    const std::string stray = strays[0].substr(0, strays[0].find('='));
    if (std::ranges::count(known, stray) == 0)
      message =
          unknown_name(chosen.empty() ? "command" : "option", stray, {known.begin(), known.end()});
  }
  return fmt::format("{}{} `lockstep {}--help`", message, message.ends_with('?') ? " See" : "; see",
                     chosen.empty() ? "" : chosen[0]->get_name() + " ");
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
  CLI::App app(
      "lockstep finds bugs in tensor engines, by checking each step against a float64 reference.",
      "lockstep");
  app.formatter_fn(
      [](const CLI::App* line, const std::string&, CLI::AppFormatMode) { return help_of(*line); });
  app.set_version_flag("--version", "lockstep " + fuzz::lockstep_version(), "Print the version");
  app.require_subcommand(0, 1);
  const Commands commands = add_commands(app);
  app.footer(program_footer);

  try {
    app.parse(count, words);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return held;
  } catch (const CLI::ParseError& error) {
    throw InvalidArgument(usage_error(app, error));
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
    return cli::fail("the input needs more memory than there is; try smaller shapes",
                     cli::bad_input);
  } catch (const std::exception& error) {
    return cli::fail(error.what(), cli::bad_input);
  }
}
