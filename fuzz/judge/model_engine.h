#pragma once

// All that the judge knows of an engine that takes whole ONNX models.

#include "fuzz/judge/runner.h"

namespace lockstep::fuzz {

/// What such an engine declares, on top of its `Promises`.
struct ModelSupport {
  /// The first and the last.
  std::array<std::int64_t, 2> opsets{7, 1000};
  /// By ONNX's names. Without a list, it may have any.
  std::optional<Names> ops;
  std::optional<Names> types;
  /// What a function such as `Exp` may also be off by, as a share of its result.
  double rtol = 0;
  /// Whether it can run a model without its optimiser.
  bool optimiser = false;

  bool has_op(const std::string& op) const { return !ops || std::ranges::count(*ops, op) > 0; }
  bool has_type(std::string_view type) const {
    return !types || std::ranges::count(*types, type) > 0;
  }

  LOCKSTEP_FIELDS(opsets, ops, types, rtol, optimiser)
};

/// In a model's own type.
struct RawTensor {
  std::string name;
  std::string type;
  Dims shape;
  std::string bytes;
};

struct ModelCall {
  /// A path, or else the bytes of a file.
  std::string file;
  std::string bytes;
  std::vector<RawTensor> inputs;
  /// As they should come out, without bytes.
  std::vector<RawTensor> outputs;
  Dict settings;
  bool optimises = true;
  /// For a benchmark: how long to repeat the run.
  double seconds = 0;
};

struct ModelReply {
  std::optional<Refusal> refusal;
  /// In the order of the call's, each with as many bytes as the engine sent.
  std::vector<RawTensor> outputs;
  /// Of each run. The first includes loading the model.
  std::vector<double> milliseconds;
};

class ModelEngine {
 public:
  virtual ~ModelEngine() = default;

  virtual const ModelSupport& support() const = 0;
  virtual ModelReply run(const ModelCall& call) = 0;
  /// A program that makes the call with nothing but that engine, and has `comment` at its top. It
  /// finds the model beside itself. Empty if the engine offers none.
  virtual std::string script(const ModelCall& call, const std::string& comment) = 0;
};

}  // namespace lockstep::fuzz
