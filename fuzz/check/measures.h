#pragma once

// How wrong a result is that passed.

#include <algorithm>

#include "fuzz/case/case.h"

namespace lockstep::fuzz {

/// The largest distance from the true value, by three measures. They may be of different elements.
struct ErrorSize {
  double ulps = 0;
  double absolute = 0;
  /// Of what the bound allows.
  double share = 0;

  void keep_larger(const ErrorSize& other) {
    ulps = std::max(ulps, other.ulps);
    absolute = std::max(absolute, other.absolute);
    share = std::max(share, other.share);
  }

  LOCKSTEP_FIELDS(ulps, absolute, share)
};

/// It holds where abs(got - want) <= atol + rtol * abs(want).
struct Tolerance {
  double rtol = 0;
  double atol = 0;

  LOCKSTEP_FIELDS(rtol, atol)
};

struct Accuracy {
  ErrorSize error;
  /// The smallest that passes. `atol` covers results below 1 that cancellation or underflow may
  /// have robbed of their digits, and `rtol` all the others.
  Tolerance needed;

  void keep_larger(const Accuracy& other) {
    error.keep_larger(other.error);
    needed = {std::max(needed.rtol, other.needed.rtol), std::max(needed.atol, other.needed.atol)};
  }

  static void fields(auto& self, auto field) {
    ErrorSize::fields(self.error, field);
    Tolerance::fields(self.needed, field);
  }
};

/// How far 16-bit results are rounded away from zero.
struct Bias {
  /// Over all the elements, in ULP of their format.
  double total = 0;
  std::int64_t elements = 0;

  void operator+=(const Bias& more) { *this = {total + more.total, elements + more.elements}; }

  LOCKSTEP_FIELDS(total, elements)
};

/// One step on one engine.
struct StepMeasure {
  std::int64_t step = 0;
  std::string op;
  ErrorSize error;
  /// The most that the step had allocated at once: its result and its temporaries.
  std::int64_t peak_bytes = 0;
  /// The steps whose results it takes.
  std::vector<std::int64_t> uses;
  /// That of the op's entry.
  std::int64_t revision = 1;

  static void fields(auto& self, auto field) {
    field("step", self.step, required);
    field("op", self.op, required);
    ErrorSize::fields(self.error, field);
    field("peak_bytes", self.peak_bytes, required);
    field("uses", self.uses);
    field("revision", self.revision);
  }
};

}  // namespace lockstep::fuzz
