#pragma once

#include "fuzz/judge/caveats.h"
#include "fuzz/reference/reference.h"

namespace lockstep::fuzz {

/// Whether an attribute is a value that the engine makes no promise on.
bool has_special_attribute(const Caveats& caveats, const Dict& attributes);

/// What one step may give on an engine with caveats.
class Leniency {
 public:
  /// Each argument must outlive this. If it is `excused`, the engine promises nothing at all.
  Leniency(const Caveats& caveats, const Reference& reference, const std::any& options,
           const Operands& operands, bool excused);
  Leniency(const Leniency&) = delete;

  static bool is_needed(const Caveats& caveats) {
    return caveats.bounds != Bounds::lockstep || caveats.atol > 0 || !caveats.special_values ||
           !caveats.large_integers;
  }

  /// In the place of `strict`. It is nothing if the engine makes no promise for that element.
  std::optional<Allowed> allowed(const Index& at, const Allowed& strict, DType dtype) const;

 private:
  Caveats caveats_;
  bool promises_anything_;
  Loosening loosening_;
  decltype(Expected::with_sum_off_by) with_sum_off_by_;
  /// An op on integers, done in floats.
  std::optional<Operands> as_floats_;
  std::optional<Expected> in_floats_;
};

}  // namespace lockstep::fuzz
