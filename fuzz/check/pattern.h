#pragma once

#include <lockstep/operand.h>

namespace lockstep::fuzz {

/// Says in words what the wrong elements of a result have in common.
class Pattern {
 public:
  void add(const Index& at, double got, double wanted);
  /// `only the last column (5 columns, odd); each is NaN`
  std::string describe(const Shape& shape) const;

 private:
  struct Spread {
    std::int64_t first = INT64_MAX;
    std::int64_t last = -1;
    std::array<bool, 2> parities{};
  };

  std::array<Spread, Shape::max_rank> axes_;
  std::int64_t count_ = 0;
  std::int64_t got_nan_ = 0;
  std::int64_t got_zero_ = 0;
  std::int64_t wanted_special_ = 0;
  std::int64_t close_ = 0;
};

}  // namespace lockstep::fuzz
