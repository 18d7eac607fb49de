#pragma once

#include <lockstep/compile.h>

#include "fuzz/check/backend.h"

namespace lockstep::fuzz {

/// What each of our engines takes beside its own settings.
struct CompileSettings : CompileOptions {
  /// Whether a case runs compiled too, or the one engine on which it does.
  struct Choice {
    bool holds_for(std::string_view name) const {
      return is_on && (engine.empty() || engine == name);
    }

    bool is_on = false;
    std::string engine;
  };

  /// If it is left out, only a model does.
  std::optional<Choice> compile;

  static void fields(auto& self, auto field) {
    field(compile_setting, self.compile);
    CompileOptions::fields(self, field);
  }
};

/// A path for each pass.
std::vector<std::string> pass_paths();

/// A backend for an engine in this process. It makes one engine at once, and throws what that
/// throws. `settings` are those for compiling, where a case has none of its own. `examples` has
/// the lines of a case file, and must outlive the backend.
std::shared_ptr<Backend> make_engine_backend(const EngineFactory& factory,
                                             const Dict& settings = {},
                                             std::string_view examples = {});

}  // namespace lockstep::fuzz

template <>
struct lockstep::Codec<lockstep::fuzz::CompileSettings::Choice> {
  using Choice = fuzz::CompileSettings::Choice;

  static Choice decode(const Value& value) {
    return value.is<std::string>() ? Choice{true, value.as_string()}
                                   : Choice{Codec<bool>::decode(value)};
  }
  static Value encode(const Choice& choice) {
    return choice.engine.empty() ? Value(choice.is_on) : Value(choice.engine);
  }
  static std::string type() { return "bool, or an engine"; }
};
