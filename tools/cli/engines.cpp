#include "tools/cli/engines.h"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include <lockstep/cpu.h>

#include "common/kernel_table.h"
#include "common/text.h"
#include "engine_gl/planning/paths.h"
#include "fuzz/outside/declaration.h"
#include "fuzz/outside/outside_runner.h"

namespace lockstep::cli {
namespace {

/// By this name, a child is the same program even after the file has been rebuilt.
constexpr const char* own_program = "/proc/self/exe";
constexpr std::string_view outside_prefix = "exec:";

bool is_outside(const std::string& engine) { return engine.starts_with(outside_prefix); }

Value value_from(const std::string& text) {
  if (text == "true" || text == "false") return text == "true";
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? Value(number) : Value(text);
}

/// A case can expect paths of our own engines only.
void check_paths(const std::string& engine, const std::vector<std::string>& paths) {
  if (engine != "cpu" && engine != "gl")
    throw InvalidArgument(unknown_name("engine", engine, {"cpu", "gl"}));
  const std::vector<std::string> known =
      engine == "gl" ? PathLog<gl::Path>::names() : make_cpu_engine({.threads = 1})->info().paths;
  for (const std::string& path : paths) {
    if (std::ranges::count(known, path) == 0)
      throw InvalidArgument(unknown_name("path", path, {known.begin(), known.end()}));
  }
}

}  // namespace

std::vector<std::string> engine_names(const Arguments& arguments) {
  if (arguments.engines.empty()) return {"cpu", "gl"};
  std::vector<std::string> names;
  for (const std::string& list : arguments.engines) {
    for (std::size_t start = 0; start <= list.size();) {
      const bool outside = list.substr(start).starts_with(outside_prefix);
      const std::size_t end = outside ? list.size() : std::min(list.find(',', start), list.size());
      const std::string name = list.substr(start, end - start);
      require(name != outside_prefix, "exec: needs a command after it");
      if (!outside && name != "cpu" && name != "gl")
        throw InvalidArgument(unknown_name("engine", name, {"cpu", "gl", "exec:COMMAND"}));
      if (std::ranges::count(names, name) == 0) names.push_back(name);
      start = end + 1;
    }
  }
  return names;
}

std::vector<FieldInfo> all_settings() {
  std::vector<FieldInfo> settings = describe_fields<GlOptions>();
  for (const FieldInfo& field : describe_fields<CpuOptions>()) {
    if (std::ranges::count(settings, field.name, &FieldInfo::name) == 0) settings.push_back(field);
  }
  return settings;
}

void check_settings(const Dict& settings) {
  Dict ours;
  for (const auto& [key, value] : settings) {
    if (!key.starts_with(fuzz::outside_setting_prefix)) ours.set(key, value);
  }
  ours.check_keys("setting", field_names(all_settings()));
  parse_fields<GlOptions>(settings).validate();
  parse_fields<CpuOptions>(settings).validate();
}

Dict settings_of(const Arguments& arguments) {
  Dict settings;
  for (const std::string& assignment : arguments.settings) {
    const std::size_t equals = assignment.find('=');
    require(equals != std::string::npos, "--set takes KEY=VALUE, not {}", quote(assignment));
    require(!assignment.starts_with(fuzz::outside_setting_prefix) ||
                std::ranges::any_of(engine_names(arguments), is_outside),
            "--set {} needs an outside engine", quote(assignment));
    settings.set(assignment.substr(0, equals), value_from(assignment.substr(equals + 1)));
  }
  within("--set", [&] { check_settings(settings); });
  return settings;
}

std::shared_ptr<GlDevice> open_device(const Arguments& arguments) {
  return open_gl_device({arguments.device, arguments.require_hardware});
}

EngineFactory engine_factory(const Arguments& arguments, const std::string& name) {
  require(!is_outside(name), "this command runs only cpu and gl");
  const Dict settings = settings_of(arguments);
  const EngineFactory make =
      name == "cpu" ? cpu_engine_factory() : gl_engine_factory(open_device(arguments));
  return [settings, make](const Dict& config) { return make(settings.overlaid(config)); };
}

fuzz::Runners open_runners(const Arguments& arguments) {
  fuzz::Runners runners;
  for (const std::string& name : engine_names(arguments)) {
    runners.push_back(is_outside(name)
                          ? fuzz::make_outside_runner(name.substr(outside_prefix.size()),
                                                      settings_of(arguments), runners)
                          : fuzz::make_engine_runner(engine_factory(arguments, name)));
    if (!arguments.require_hardware || !is_outside(name)) continue;
    if (const EngineInfo engine = runners.back()->describe({}); !engine.hardware)
      throw DeviceError(fmt::format("{} is not on hardware: it runs on {}", printable(engine.name),
                                    printable(engine.device)));
  }
  return runners;
}

std::vector<std::string> ops_under_test(const Arguments& arguments) {
  for (const std::string& name : arguments.ops) within("--ops", [&] { builtin_ops().at(name); });
  std::vector<std::string> ops = arguments.ops.empty() ? builtin_ops().names() : arguments.ops;
  std::erase_if(ops,
                [&](const std::string& name) { return !matches_filter(name, arguments.filter); });
  require(!ops.empty(), "no op's name matches --filter {}", quote(arguments.filter));
  return ops;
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

std::string suite_folder() {
  namespace fs = std::filesystem;
  const fs::path beside = fs::read_symlink(own_program).parent_path();
  // In a build's folder, and once installed.
  for (const char* data : {"share", LOCKSTEP_DATA_FROM_PROGRAM}) {
    const fs::path folder = beside / data / "lockstep/qualification";
    if (fs::is_directory(folder)) return fs::canonical(folder);
  }
  throw FileError("the qualification suite is not installed with " + printable(beside.string()) +
                  "/lockstep");
}

fuzz::LoadedCases load_cases(const std::vector<std::string>& paths) {
  return fuzz::load_cases(paths, builtin_ops(), [](const fuzz::Case& program) {
    within("config", [&] { check_settings(program.config); });
    for (const auto& entry : program.expect_paths)
      within("expect_paths", [&] { check_paths(entry.first, entry.second); });
  });
}

fuzz::Case load_one_case(const Arguments& arguments) {
  const fuzz::LoadedCases loaded = load_cases(arguments.paths);
  if (!loaded.errors.empty()) throw FileError(loaded.errors.front());
  require(loaded.cases.size() == 1, "{}: there are {} cases, but this command takes one",
          printable(arguments.paths.front()), loaded.cases.size());
  return loaded.cases.front().program;
}

}  // namespace lockstep::cli
