#pragma once

#include <lockstep/compile.h>

#include "fuzz/judge/runner.h"

namespace lockstep::fuzz {

/// What each of our engines takes beside its own settings.
struct CompileSettings : CompileOptions {
  /// Whether a case runs compiled too. If it is left out, only a model does.
  std::optional<bool> compile;

  static void fields(auto& self, auto field) {
    field(compile_setting, self.compile);
    CompileOptions::fields(self, field);
  }
};

/// A path for each pass.
std::vector<std::string> pass_paths();

/// Compiles the graph and calls it, between calls with other inputs that must not disturb it. All
/// that it took is put down to the last step.
void trace_compiled(const Graph& graph, Engine& engine, const CompileOptions& options,
                    const StepObserver& observer, Trace& trace);

}  // namespace lockstep::fuzz
