#pragma once

// Where the harness meets the engines.

#include <lockstep/gl.h>

#include "fuzz/case/case_files.h"
#include "fuzz/check/backend.h"

namespace lockstep::cli {

/// `--engines`, `--set`, `--device` and `--require-hardware`, as they were given.
struct EngineOptions {
  /// Each of these checks what it gives. An engine is named once.
  std::vector<std::string> names() const;
  Dict settings() const;
  /// A warning for each setting that none of these engines has. With outside engines alone, whose
  /// settings have a prefix, that is an error.
  std::vector<std::string> idle_settings() const;
  /// The options that give these to another process.
  std::vector<std::string> words() const;
  /// Makes engines under `--set`, wherever a case's settings do not say otherwise.
  EngineFactory factory(const std::string& name) const;
  /// An outside engine gets a name that none of the `others` has.
  std::shared_ptr<fuzz::Backend> open_backend(const std::string& name,
                                              const fuzz::Backends& others) const;
  fuzz::Backends open_backends() const;

  std::vector<std::string> lists;
  std::vector<std::string> assignments;
  GlDeviceChoice device;
};

/// Whether it is an adapter: one that comes with lockstep, or `exec:COMMAND`.
bool is_outside(const std::string& engine);

/// An engine of our own that the command knows by name.
struct RegisteredEngine {
  std::string_view name;
  std::vector<FieldInfo> settings;
  /// Throws InvalidArgument for a value that it would not take.
  void (*check)(const Dict& settings);
  std::vector<std::string> (*paths)();
  EngineFactory (*open)(const GlDeviceChoice& device);
  /// Whether it runs on the driver that `accuracy` probes.
  bool is_on_driver = false;
};

const std::vector<RegisteredEngine>& engine_registry();
/// Those of every engine there.
std::vector<FieldInfo> all_settings();

/// The command that starts this program again, with these arguments.
std::vector<std::string> own_command(const std::vector<std::string>& arguments);
/// Where the qualification suite is installed. Throws FileError.
std::string suite_folder();
fuzz::LoadedCases load_cases(const std::vector<std::string>& paths,
                             const fuzz::OtherLoader& load_other = {});

}  // namespace lockstep::cli
