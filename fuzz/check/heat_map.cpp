#include "fuzz/check/heat_map.h"

namespace lockstep::fuzz {
namespace {

constexpr std::size_t most_windows = 6;
constexpr std::int64_t most_rows = 24;
constexpr std::int64_t most_columns = 48;

/// Where a window of `length` starts, to show `wrong` with a little of what comes before it.
std::int64_t start_for(std::int64_t wrong, std::int64_t size, std::int64_t length) {
  if (wrong < length) return 0;
  return std::min(wrong - length / 4, size - length + 1) / 2 * 2;
}

}  // namespace

void HeatMap::add(const Index& at, double badness) {
  const int rank = at.rank();
  const int outer = std::max(rank - 2, 0);
  const auto row_of = [&](const auto& place) { return rank >= 2 ? place[rank - 2] : 0; };
  const auto column_of = [&](const auto& place) { return rank >= 1 ? place[rank - 1] : 0; };

  if (windows.empty() ||
      !std::equal(at.begin(), at.begin() + outer, windows.back().origin.begin())) {
    if (windows.size() == most_windows) return;
    const std::int64_t rows = std::max<std::int64_t>(row_of(shape), 1);
    const std::int64_t columns = std::max<std::int64_t>(column_of(shape), 1);
    Dims origin(at.begin(), at.end());
    if (rank >= 2) origin[rank - 2] = start_for(row_of(at), rows, most_rows);
    if (rank >= 1) origin[rank - 1] = start_for(column_of(at), columns, most_columns);
    const std::string blank(std::min(columns - column_of(origin), most_columns), right);
    windows.push_back({origin, std::vector(std::min(rows - row_of(origin), most_rows), blank)});
  }

  Window& window = windows.back();
  const std::int64_t row = row_of(at) - row_of(window.origin);
  const std::int64_t column = column_of(at) - column_of(window.origin);
  if (row >= std::ssize(window.rows) || column < 0 || column >= std::ssize(window.rows[0])) return;
  window.rows[row][column] =
      std::isfinite(badness)
          ? static_cast<char>('0' + static_cast<int>(std::log10(std::clamp(badness, 1.0, 1e9))))
          : wrong_kind;
}

}  // namespace lockstep::fuzz
