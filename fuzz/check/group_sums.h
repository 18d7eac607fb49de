#pragma once

// The groups of a result's elements in which a kernel's fault tends to lie: the whole, each slice
// along each axis, each row, bands of rows and of columns, and tiles.

#include <span>
#include <string>
#include <vector>

#include <lockstep/shape.h>

namespace lockstep::fuzz {

struct GroupSum {
  /// Of errors times signals, and of squared errors.
  double gain = 0;
  double squares = 0;
};

class Groups {
 public:
  explicit Groups(const Shape& shape);

  /// Group 0 is the whole.
  std::size_t count() const { return count_; }
  std::vector<GroupSum> sums_of(std::span<const float> errors,
                                std::span<const float> signals) const;
  /// `the last 32 columns`, or "" for the whole.
  std::string describe(std::size_t group) const;

 private:
  /// One way to cut the result into blocks.
  struct Cut {
    Dims block;
    std::size_t first_group;
    /// By row, the group of its first element.
    std::vector<std::size_t> starts;
  };

  void add_cut(const Dims& block);

  Dims sizes_;
  std::vector<Cut> cuts_;
  std::size_t count_ = 0;
};

}  // namespace lockstep::fuzz
