#include "fuzz/reference/lines.h"

namespace lockstep::fuzz {

Lines::Lines(const Operand& x, const Index& span) : x_(&x) {
  if (x.values.empty()) return;
  length_ = static_cast<int>(span.product());
  int first = 0;
  int end = span.rank();
  while (first < end && span[first] == 1) ++first;
  while (end > first && span[end - 1] == 1) stride_ *= x.sizes[--end];
  if (x.sizes.part(first, end).product() == length_) return;
  for_each_index(span, [&](const Index& at) { offsets_.push_back(flat_index(at, x.sizes)); });
}

Expected by_line(const Operand& x, std::int64_t axis, const Index& sizes, DType dtype,
                 const std::function<std::vector<Allowed>(const Line&)>& function) {
  const int along = static_cast<int>(axis < 0 ? axis + x.rank() : axis);
  Index span;
  for (int each = 0; each < x.rank(); ++each) span.push(each == along ? x.sizes[each] : 1);
  // A line is kept from when it is first asked for until its last element is.
  const auto at = [=, &x, lines = Lines(x, span),
                   open =
                       std::map<std::int64_t, std::vector<Allowed>>()](const Index& index) mutable {
    const Index start = index.with(along, 0);
    const auto [line, is_new] = open.try_emplace(flat_index(start, x.sizes));
    if (is_new) line->second = function(lines.from(start));
    const Allowed element = line->second.at(index[along]);
    if (index[along] + 1 == sizes[along]) open.erase(line);
    return element;
  };
  return {.sizes = sizes, .dtype = dtype, .at = at, .line_axis = along};
}

}  // namespace lockstep::fuzz
