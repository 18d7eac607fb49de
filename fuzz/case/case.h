#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <lockstep/host_tensor.h>
#include <lockstep/memory.h>
#include <lockstep/value.h>

namespace lockstep::fuzz {

struct Fill {
  double value = 0;

  bool operator==(const Fill&) const = default;
};

struct Ramp {
  double start = 1;
  double step = 1;

  static void fields(auto& self, auto field) {
    field("start", self.start);
    field("step", self.step);
  }
  bool operator==(const Ramp&) const = default;
};

/// Uniform values from SplitMix64; docs/case-files.md gives the algorithm.
struct Random {
  std::int64_t seed = 0;
  double low = -1;
  double high = 1;
  /// Draws only whole numbers other than zero, whose sums are exact and miss no term.
  bool whole = false;

  static void fields(auto& self, auto field) {
    field("seed", self.seed);
    field("low", self.low);
    field("high", self.high);
    field("whole", self.whole);
  }
  bool operator==(const Random&) const = default;
};

struct Input {
  std::string name;
  TensorSpec spec;
  std::variant<Fill, Ramp, Random, HostTensor> source;

  /// Throws InvalidArgument if the source would give a value that the dtype cannot hold.
  void validate() const;
  HostTensor values() const;
  bool operator==(const Input&) const = default;
};

struct Step {
  /// An op of the table, or "read" or "dispose".
  std::string op;
  /// An empty name leaves an optional operand out.
  std::vector<std::string> in;
  Dict attributes;
  std::string out;

  bool is_read() const { return op == "read"; }
  bool is_dispose() const { return op == "dispose"; }
  bool computes() const { return !is_read() && !is_dispose(); }
  bool operator==(const Step&) const = default;
};

/// An answer from outside, checked on top of the reference.
struct KnownAnswer {
  std::string name;
  Shape shape;
  std::optional<DType> dtype;
  std::vector<double> values;
  double rtol = 0;
  double atol = 0;
};

/// A short straight-line tensor program. Its steps are numbered from 1; step 0 is the inputs.
struct Case {
  std::string name;
  std::string note;
  Dict config;
  std::vector<Input> inputs;
  std::vector<Step> steps;

  std::vector<KnownAnswer> expect;
  bool expect_error = false;
  /// Changes from after the inputs exist to after the last step.
  std::optional<std::int64_t> expect_tensors;
  std::optional<std::int64_t> expect_bytes;
  /// For each engine, the kernel paths that it must take.
  std::map<std::string, std::vector<std::string>, std::less<>> expect_paths;

  /// The steps of `earlier`, under other names, and then these.
  Case after(const Case& earlier) const;
  /// The first `count` steps, without the expectations that speak of the rest.
  Case prefix(std::size_t count) const;
};

}  // namespace lockstep::fuzz
