#pragma once

#include "fuzz/judge/judge.h"
#include "fuzz/record/record.h"
#include "fuzz/search/shrink/shrink.h"

namespace lockstep::fuzz {

/// All that the harness does with ONNX models. fuzz/onnx has it, so that the rest of the harness
/// needs no protobuf. Any thread may use it.
class ModelTools {
 public:
  virtual ~ModelTools() = default;

  /// Those that it can generate.
  virtual Names ops() const = 0;
  /// Inside what each of the runners declares.
  virtual Case generate(const Plan& plan, std::int64_t index, const Runners& runners) const = 0;
  virtual Verdict judge(const Case& test_case, const Runners& runners, const Rules& rules,
                        Tally& tally, const Observer& observer) const = 0;
  /// The result has nodes.
  virtual Shrunk shrink(const Check& check, const Case& test_case, const Finding& finding,
                        const ShrinkOptions& options) const = 0;
  /// A case with nodes, as the bytes of a model's file.
  virtual std::string encode(const Case& test_case) const = 0;
};

}  // namespace lockstep::fuzz
