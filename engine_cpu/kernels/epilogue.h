#pragma once

#include "common/ops/fused.h"
#include "engine_cpu/kernels/kernels.h"

namespace lockstep::cpu {

/// All that follows a product, as one chain: its bias, its activation, and what compiling has fused
/// to it. The product is the first operand, and is missing here.
struct Sequel {
  explicit Sequel(DType product = DType::float32) : last(Chain::Source::operand(0, product)) {}
  Sequel(const Args& args, const auto& options)
      : Sequel(args, options.activation, fused_alpha(options)) {}
  Sequel(const Args& args, Activation activation, float alpha);

  /// A binary op, if its second operand is there.
  Sequel& then(std::string_view op, const std::optional<Array>& operand);
  /// `others` are its operands from the second on.
  Sequel& then(const Chain& next, const std::vector<Array>& others);
  /// The chain that compiling has fused, which comes last.
  Sequel& then(const Args& args);

  Chain::Source last;
  Chain chain;
  std::vector<Array> operands{{}};
  /// Those up to here are the op's own.
  std::size_t own_operands = 0;
};

/// Applies a sequel while the product is at hand: a bias and a clamp to sums in registers, and the
/// rest to rows in the cache.
class Epilogue {
 public:
  /// `product` has rows of `columns`. With 0, nothing is done in registers.
  Epilogue(Workspace& workspace, Sequel sequel, const Array& product, std::int64_t columns);

  // For a task.

  /// For sums from that column on.
  Finish finish(std::int64_t column) const {
    return {bias_.storage ? data(bias_) + column : nullptr, low_, high_};
  }
  void apply(std::int64_t first, std::int64_t end, void* elsewhere = nullptr) const {
    if (rest_) rest_->run(first, end, elsewhere);
  }
  std::int64_t cost() const { return rest_ ? rest_->cost() : 0; }

 private:
  bool takes_as_bias(const Sequel& sequel, std::int64_t columns);
  bool takes_as_clamp(const Chain::Link& link);

  Array bias_;
  float low_ = Finish().low;
  float high_ = Finish().high;
  std::optional<Loop> rest_;
};

}  // namespace lockstep::cpu
