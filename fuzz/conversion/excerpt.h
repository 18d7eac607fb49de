#pragma once

#include "fuzz/conversion/stretch.h"

namespace lockstep::fuzz {

/// The two parts of a stretch as models of their own, which take the same inputs.
struct Excerpt {
  /// Throws InvalidArgument for a part that cannot be written.
  Excerpt(const ModelPair& models, const Stretch& stretch);

  /// The bytes of each file.
  std::string original;
  std::string converted;
  /// The operands that the converted model had.
  ByName<Constant> inputs;
};

}  // namespace lockstep::fuzz
