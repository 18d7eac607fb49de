#pragma once

#include <lockstep/engine.h>

#include "fuzz/reference/rng.h"

namespace lockstep::fuzz {

/// The whole numbers from 0 to below `count`.
Dims in_order(std::int64_t count);

/// Draws the sizes, shapes and axes of one case, aimed at where engines go wrong: every parity, 1s
/// and 0s in every position, and each threshold that an engine declares, at -1, 0 and +1.
class ShapeRng : public Rng {
 public:
  using Rng::Rng;

  void aim_at(const std::vector<Threshold>& thresholds);
  /// From here on, sizes are those of real networks: several axes large at once, at multiples of 4
  /// to 128 and beside them. Engines do not declare where their tiles and threads begin.
  void aim_at_real_sizes() { is_real_ = true; }
  bool is_real() const { return is_real_; }
  /// From here on, most images have their channels first, as in a network from PyTorch or ONNX.
  void aim_at_channels_first() { channels_first_share_ = 0.9; }
  bool channels_first() { return chance(channels_first_share_); }
  /// Starts a step. Its first operand should be `existing`, if there is one and the op can take it.
  void begin(const Op& op, const std::optional<TensorSpec>& existing, std::int64_t max_elements);

  /// A small size, now and then 0.
  std::int64_t size();
  /// The size of a batch.
  std::int64_t batch();
  /// A small size from 1 to `most`.
  std::int64_t positive(std::int64_t most = 9);
  /// A size such as networks have, from 12 to about `most`.
  std::int64_t real_size(std::int64_t most);
  /// A size beside a threshold of at most `most`.
  std::int64_t edge(std::int64_t most = INT64_MAX);

  Shape shape(int min_rank, int max_rank);
  /// A dtype that the op takes.
  DType dtype();
  /// The existing tensor, if its rank is in range.
  std::optional<TensorSpec> existing(int min_rank, int max_rank) const;
  /// That, or else a new one.
  TensorSpec subject(int min_rank = 0, int max_rank = Shape::max_rank);

  /// A shape that broadcasts to `shape` without enlarging it.
  Shape within(const Shape& shape);
  /// A shape that broadcasts with `shape`, and may enlarge it.
  Shape partner(const Shape& shape, int max_rank = Shape::max_rank);
  /// Another shape with as many elements.
  Shape reshaped(const Shape& shape);

  /// A value for an attribute, which `dtype` can hold: mostly plain, now and then extreme.
  double number(DType dtype = DType::float32);

  /// `axis`, counted from the front or, where that is allowed, from the end.
  std::int64_t spelling(std::int64_t axis, std::int64_t rank) {
    return counts_from_end_ && chance(0.3) ? axis - rank : axis;
  }
  std::int64_t axis(std::int64_t rank) { return spelling(between(0, rank - 1), rank); }
  /// Any set of axes in any order, or none for "all".
  std::optional<Dims> axes(int rank);
  Dims permutation(int rank);

 protected:
  bool counts_from_end_ = true;

 private:
  bool is_real_ = false;
  double channels_first_share_ = 0.25;
  std::vector<std::int64_t> thresholds_;
  std::vector<double> threshold_weights_;
  const Op* op_ = nullptr;
  std::optional<TensorSpec> existing_;
  std::int64_t max_elements_ = 0;
};

}  // namespace lockstep::fuzz
