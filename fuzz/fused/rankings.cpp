#include "fuzz/fused/rankings.h"

#include "common/base/text.h"

namespace lockstep::fuzz {
namespace {

std::string fault_in_line(const std::vector<Allowed>& line, const Dims& positions, bool largest) {
  std::vector<bool> is_taken(line.size());
  for (const std::int64_t position : positions) {
    if (position < 0 || position >= std::ssize(line))
      return fmt::format("{} is no position among {}", position, line.size());
    if (is_taken[position]) return fmt::format("the position {} comes twice", position);
    is_taken[position] = true;
  }
  if (std::ranges::any_of(line, &Allowed::nan)) return "";
  // The least and the most that each may be, with the signs turned so that the best is largest.
  const auto ends_of = [&](const Allowed& x) {
    const double low = x.minus_infinity ? -infinity : x.low;
    const double high = x.plus_infinity ? infinity : x.high;
    return largest ? std::pair(low, high) : std::pair(-high, -low);
  };
  double to_beat = -infinity;
  for (std::size_t i = 0; i < line.size(); ++i)
    to_beat = is_taken[i] ? to_beat : std::max(to_beat, ends_of(line[i]).first);
  for (std::size_t rank = positions.size(); rank-- > 0;) {
    const auto [least, most] = ends_of(line[positions[rank]]);
    if (most < to_beat) return fmt::format("the position {} is ranked too high", positions[rank]);
    to_beat = std::max(to_beat, least);
  }
  return "";
}

}  // namespace

std::string ranking_fault(const Graph& graph, Id value, const HostTensor& got,
                          const Promises& promises, const FusedKernel& kernel) {
  const auto maker_of = [&](Id id) { return &graph.steps()[graph.maker_of(id) - 1]; };
  while (graph.maker_of(value) > 0 && maker_of(value)->op == "reshape")
    value = maker_of(value)->operands[0];
  if (graph.maker_of(value) == 0 || maker_of(value)->op != "top_k_positions") return "";
  const Step& step = *maker_of(value);

  const std::vector<Listed> none_seen(graph.value_count());
  const std::optional<Rewriting> rewriting = Rewriting{.kernel = kernel};
  Propagation ranges(graph, none_seen, promises, rewriting, builtin_entries());
  for (const std::int64_t number : ranges.region_of(step)) ranges.carry(graph.steps()[number - 1]);
  const Evaluation ranked = ranges.evaluation_of(step);

  const auto options = std::any_cast<TopKOptions>(step.options);
  const Shape& shape = graph.spec_of(step.operands[0]).shape;
  const auto axis = static_cast<int>(options.axis);
  const std::int64_t inner = shape.elements(axis + 1, shape.rank());
  for (std::int64_t line = 0; line < shape.elements(0, axis) * inner; ++line) {
    const auto place = [&](std::int64_t length, std::int64_t i) {
      return (line / inner * length + i) * inner + line % inner;
    };
    const auto values = collect<Allowed>(in_order(shape[axis]), [&](std::int64_t i) {
      return ranked.operands[0][place(shape[axis], i)];
    });
    const auto positions = collect<std::int64_t>(in_order(options.k), [&](std::int64_t i) {
      return got.values<std::int32_t>()[place(options.k, i)];
    });
    if (const std::string fault = fault_in_line(values, positions, options.largest); !fault.empty())
      return fmt::format("in line {} of the positions, {}", line, fault);
  }
  return "";
}

}  // namespace lockstep::fuzz
