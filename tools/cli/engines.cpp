#include "tools/cli/engines.h"

#include <charconv>
#include <filesystem>

#include <lockstep/cpu.h>

#include "engine_gl/planning/paths.h"
#include "engine_gl/tuning/tuned_plan.h"
#include "fuzz/backends/adapter/adapter.h"
#include "fuzz/backends/engine_backend.h"
#include "fuzz/onnx/model_adapter.h"
#include "fuzz/reference/entry.h"

namespace lockstep::cli {
namespace {

/// By this name, a child is the same program even after the file has been rebuilt.
constexpr const char* own_program = "/proc/self/exe";
constexpr std::string_view outside_prefix = "exec:";

/// Each may have a variant after a colon: `onnxruntime:cuda`.
constexpr std::array<std::string_view, 4> shipped_adapters{"onnxruntime", "onnxruntime-web",
                                                           "opencv", "openvino"};

bool is_command(const std::string& engine) { return engine.starts_with(outside_prefix); }

/// Throws FileError.
std::string installed_folder(const std::string& name) {
  namespace fs = std::filesystem;
  const fs::path beside = fs::read_symlink(own_program).parent_path();
  // In a build's folder, and once installed.
  for (const char* data : {"data", LOCKSTEP_DATA_FROM_PROGRAM "/lockstep"}) {
    if (fs::is_directory(beside / data / name)) return fs::canonical(beside / data / name);
  }
  throw FileError(
      fmt::format("the folder {} is not installed with {}/lockstep; install or unpack all of "
                  "lockstep, and not only the program",
                  name, printable(beside.string())));
}

std::string command_of(const std::string& engine) {
  if (is_command(engine)) return engine.substr(outside_prefix.size());
  return shell_word(installed_folder("adapters") + "/start") + " " + shell_word(engine);
}

/// The text of cases/paths/ENGINE.jsonl.
std::string_view examples_of(const std::string& engine) {
  const std::map<std::string_view, std::string_view> files{
#include "path_examples.inc"
  };
  return files.at(engine + ".jsonl");
}

Value value_from(const std::string& text) {
  if (text == "true" || text == "false") return text == "true";
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? Value(number) : Value(text);
}

/// `others` are the further choices to offer if there is none of that name.
const RegisteredEngine& registered(const std::string& name,
                                   std::vector<std::string_view> others = {}) {
  for (const RegisteredEngine& engine : engine_registry()) {
    if (engine.name == name) return engine;
    others.push_back(engine.name);
  }
  std::ranges::rotate(others, others.end() - std::ssize(engine_registry()));
  throw InvalidArgument(unknown_name("engine", name, others));
}

void check_settings(const Dict& settings) {
  Dict ours;
  for (const auto& [key, value] : settings) {
    if (!key.starts_with(fuzz::outside_setting_prefix)) ours.set(key, value);
  }
  try {
    ours.check_keys("setting", field_names(all_settings()));
  } catch (const InvalidArgument& error) {
    const std::string message = error.what();
    throw InvalidArgument(message + (message.ends_with('?') ? "" : "; `lockstep info` lists them"));
  }
  for (const RegisteredEngine& engine : engine_registry()) engine.check(settings);
  const auto choice = parse_fields<fuzz::CompileSettings>(settings).compile;
  if (choice && !choice->engine.empty()) within("compile", [&] { registered(choice->engine); });
}

/// A case can expect paths of our own engines only.
void check_paths(const fuzz::Expectations& expect) {
  for (const auto& [engine, paths] : expect.paths) {
    std::vector<std::string> known = registered(engine).paths();
    std::ranges::copy(fuzz::pass_paths(), std::back_inserter(known));
    for (const std::string& path : paths)
      Dict{{path, true}}.check_keys("path", {known.begin(), known.end()});
  }
}

template <class Options>
std::vector<FieldInfo> settings_of() {
  std::vector<FieldInfo> all = describe_fields<Options>();
  std::ranges::copy(describe_fields<fuzz::CompileSettings>(), std::back_inserter(all));
  return all;
}

template <class Options>
void validate(const Dict& settings) {
  parse_fields<Options>(settings).validate();
}

/// A bad plan is bad input, and no fault of the engine that would fail to start with it.
void validate_gl(const Dict& settings) {
  const auto options = parse_fields<GlOptions>(settings);
  options.validate();
  try {
    if (!options.tuned_plan.empty()) gl::read_plan(options.tuned_plan);
  } catch (const FileError& error) {
    throw InvalidArgument(error.what());
  }
}

}  // namespace

bool is_outside(const std::string& engine) {
  return is_command(engine) ||
         std::ranges::count(shipped_adapters, engine.substr(0, engine.find(':'))) > 0;
}

const std::vector<RegisteredEngine>& engine_registry() {
  static const std::vector<RegisteredEngine> engines{
      {"cpu", settings_of<CpuOptions>(), validate<CpuOptions>,
       [] { return make_cpu_engine({.threads = 1})->info().paths; },
       [](const GlDeviceChoice&) { return cpu_engine_factory(); }},
      {"gl", settings_of<GlOptions>(), validate_gl, PathLog<gl::path_names>::names,
       [](const GlDeviceChoice& device) { return gl_engine_factory(open_gl_device(device)); },
       true}};
  return engines;
}

std::vector<FieldInfo> all_settings() {
  std::vector<FieldInfo> settings;
  for (const RegisteredEngine& engine : engine_registry() | std::views::reverse) {
    for (const FieldInfo& field : engine.settings) {
      if (std::ranges::count(settings, field.name, &FieldInfo::name) == 0)
        settings.push_back(field);
    }
  }
  return settings;
}

std::vector<std::string> EngineOptions::names() const {
  std::vector<std::string> names;
  for (const RegisteredEngine& engine : engine_registry()) {
    if (lists.empty()) names.emplace_back(engine.name);
  }
  for (const std::string& list : lists) {
    for (std::size_t start = 0; start <= list.size();) {
      const std::size_t end = is_command(list.substr(start))
                                  ? list.size()
                                  : std::min(list.find(',', start), list.size());
      const std::string name = list.substr(start, end - start);
      require(name != outside_prefix, "exec: needs a command after it");
      std::vector<std::string_view> outside(shipped_adapters.begin(), shipped_adapters.end());
      outside.emplace_back("exec:COMMAND");
      if (!is_outside(name)) registered(name, outside);
      if (std::ranges::count(names, name) == 0) names.push_back(name);
      start = end + 1;
    }
  }
  return names;
}

Dict EngineOptions::settings() const {
  Dict settings;
  for (const std::string& assignment : assignments) {
    const std::size_t equals = assignment.find('=');
    require(equals != std::string::npos, "--set takes KEY=VALUE, not {}", quote(assignment));
    require(!assignment.starts_with(fuzz::outside_setting_prefix) ||
                std::ranges::any_of(names(), is_outside),
            "--set {} needs an outside engine", quote(assignment));
    settings.set(assignment.substr(0, equals), value_from(assignment.substr(equals + 1)));
  }
  within("--set", [&] { check_settings(settings); });
  return settings;
}

std::vector<std::string> EngineOptions::idle_settings() const {
  const std::vector<std::string> chosen = names();
  std::vector<std::string> warnings;
  for (const Dict::Entry& setting : settings()) {
    const std::string& key = setting.first;
    const auto has_it = [&](const std::string& name) {
      return !is_outside(name) &&
             std::ranges::count(registered(name).settings, key, &FieldInfo::name) > 0;
    };
    if (key.starts_with(fuzz::outside_setting_prefix) || std::ranges::any_of(chosen, has_it))
      continue;
    require(!std::ranges::all_of(chosen, is_outside),
            "--set {0} is for lockstep's own engines, and none runs; an outside engine's own "
            "setting would be {1}{0}",
            key, fuzz::outside_setting_prefix);
    warnings.push_back(
        fmt::format("warning: --set {} changes nothing in {}", key, printable(join(chosen))));
  }
  return warnings;
}

EngineFactory EngineOptions::factory(const std::string& name) const {
  require(!is_outside(name), "this command runs no outside engine; choose cpu or gl");
  return [given = settings(), make = registered(name).open(device)](const Dict& own) {
    return make(given.overlaid(own));
  };
}

std::shared_ptr<fuzz::Backend> EngineOptions::open_backend(const std::string& name,
                                                           const fuzz::Backends& others) const {
  if (!is_outside(name))
    return fuzz::make_engine_backend(factory(name), settings(), examples_of(name));
  auto adapter = std::make_unique<fuzz::Adapter>(command_of(name), settings(), others);
  if (const EngineInfo& engine = adapter->declared().info;
      device.require_hardware && !engine.hardware)
    throw DeviceError(fmt::format(
        "{} is not on hardware: it runs on {}; leave out --require-hardware to accept that",
        printable(engine.name), printable(engine.device)));
  if (adapter->declared().models) return std::make_shared<fuzz::ModelAdapter>(std::move(adapter));
  return fuzz::make_op_adapter(std::move(adapter));
}

fuzz::Backends EngineOptions::open_backends() const {
  fuzz::Backends backends;
  for (const std::string& name : names()) backends.push_back(open_backend(name, backends));
  return backends;
}

std::vector<std::string> EngineOptions::words() const {
  auto all = collect<std::string>(lists, [](const auto& list) { return "--engines=" + list; });
  for (const std::string& assignment : assignments) all.push_back("--set=" + assignment);
  if (!device.name.empty()) all.push_back("--device=" + device.name);
  if (device.require_hardware) all.emplace_back("--require-hardware");
  return all;
}

std::vector<std::string> own_command(const std::vector<std::string>& arguments) {
  std::vector<std::string> command{own_program};
  if (const char* launcher = std::getenv("LOCKSTEP_LAUNCHER");
      launcher != nullptr && *launcher != 0)
    command = {"/bin/sh", "-c", fmt::format(R"(exec {} "$@")", launcher), "sh",
               std::filesystem::read_symlink(own_program)};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

std::string suite_folder() { return installed_folder("qualification"); }

fuzz::LoadedCases load_cases(const std::vector<std::string>& paths,
                             const fuzz::OtherLoader& load_other) {
  const auto admit = [](const fuzz::Case& test_case) {
    within("config", [&] { check_settings(test_case.settings); });
    within("expect_paths", [&] { check_paths(test_case.expect); });
    fuzz::check_work(test_case.graph);
    if (test_case.model) within("onnx", [&] { fuzz::check_model(test_case); });
  };
  return fuzz::load_cases(paths, admit, load_other);
}

}  // namespace lockstep::cli
