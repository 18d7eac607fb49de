#pragma once

// The referee: each op as its definition reads, in float64, with no thought for speed.

#include <any>
#include <functional>
#include <map>
#include <string>

#include <lockstep/allowed.h>
#include <lockstep/operand.h>

namespace lockstep::fuzz {

/// What a step must give. It refers to the step's operands and options.
struct Expected {
  Index sizes;
  DType dtype;
  std::function<Allowed(const Index&)> at;
  /// Set for a fused op, whose activation may magnify an absolute error in its sum.
  std::function<Allowed(const Index&, double error)> with_sum_off_by;
};

/// Where an op's results are neither special nor saturated. The generator draws mostly from it.
struct Domain {
  double low = -4;
  double high = 4;
};

/// What else an element may be, besides what lockstep's own bound allows.
using Loosening = std::function<Allowed(const Index& at, const Allowed& strict)>;

struct Reference {
  /// The error bound in words, for the op reference.
  std::string bound;
  std::function<Expected(const Operands&, const std::any& options)> evaluate;
  Domain domain;
  /// For an engine that is only as accurate as GLSL ES demands. It is empty if that changes
  /// nothing.
  std::function<Loosening(const Operands&, const std::any& options)> loosen;
};

using References = std::map<std::string, Reference, std::less<>>;

/// A reference whose `evaluate` takes the op's options struct.
template <class Options>
Reference define_reference(const std::string& bound,
                           const std::function<Expected(const Operands&, const Options&)>& evaluate,
                           Domain domain = {}) {
  return {bound,
          [evaluate](const Operands& operands, const std::any& options) {
            return evaluate(operands, std::any_cast<const Options&>(options));
          },
          domain};
}

const References& builtin_references();

}  // namespace lockstep::fuzz
