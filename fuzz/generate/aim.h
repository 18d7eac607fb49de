#pragma once

#include "fuzz/generate/recipes.h"

namespace lockstep::fuzz {

/// What generated cases are aimed at.
struct Aim {
  /// The ops under test. Every case holds one; simple producers may feed it.
  std::vector<std::string> targets;
  /// Settings that the user has fixed. Every case carries them, and varies only the others.
  Dict settings;
  /// The engines' declarations under a case's settings.
  std::function<std::vector<EngineInfo>(const Dict& config)> describe;

  const OpTable* ops = &builtin_ops();
  const Recipes* recipes = &builtin_recipes();
  const References* references = &builtin_references();
};

}  // namespace lockstep::fuzz
