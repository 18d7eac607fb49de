#pragma once

#include <lockstep/fields.h>
#include <lockstep/operand.h>

namespace lockstep::fuzz {

/// Where the wrong elements of a result lie: a window on each of the first matrices that has any.
struct HeatMap {
  static constexpr char right = '.';
  /// NaN or an infinity where a number is due, or the other way round.
  static constexpr char wrong_kind = '!';

  struct Window {
    /// Its first element, which starts a 2x2 block.
    Dims origin;
    /// A letter for each element: one of the above, or the digit d if it is off by about 10^d
    /// times what is allowed.
    std::vector<std::string> rows;

    LOCKSTEP_FIELDS(origin, rows)
  };

  /// Elements come in row-major order. `badness` is the error as a multiple of what is allowed.
  void add(const Index& at, double badness);

  Dims shape;
  std::vector<Window> windows;

  LOCKSTEP_FIELDS(shape, windows)
};

}  // namespace lockstep::fuzz
