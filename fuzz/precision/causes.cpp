#include "fuzz/precision/causes.h"

#include "common/base/text.h"
#include "fuzz/check/losses.h"

namespace lockstep::fuzz {
namespace {

/// A result this many times smaller than its operands has lost three of its bits or more.
constexpr double cancelling = 8;

double size_of(const NodePrecision& node) { return node.values.value_or(ValueRange()).largest(); }

std::string faint_text(const NodeStats& seen, FloatFormat format) {
  const NodeStats::Extremum faint = seen.faintest.value_or(NodeStats::Extremum());
  if (seen.faintest && faint.size < smallest_normal(format))
    return faint.subject + underflow_text(faint.size, format);
  return fmt::format(
      "works on values {}; {} has all its digits only from {}",
      seen.faintest ? "down to " + rough_number(seen.smallest) : "that vanish within it",
      name_of(format), rough_number(smallest_normal(format)));
}

}  // namespace

void NodeStats::note(const std::string& subject, const RangeStats& stats, FloatFormat format) {
  if (!stats.range) return;
  const double size = stats.range->largest();
  if (size >= largest.size) largest = {subject, size};
  if (!subject.empty()) largest_operand = std::max(largest_operand, size);
  if (stats.smallest >= smallest_normal(format)) return;
  smallest = faintest ? std::min(smallest, stats.smallest) : stats.smallest;
  if (!faintest || size <= faintest->size) faintest = {subject, size};
}

void explain(std::vector<NodePrecision>& nodes, const std::vector<NodeStats>& stats,
             const std::vector<bool>& kept, FloatFormat format) {
  // For each node, the one in which its digits cancel. That comes later, so this goes backwards.
  std::vector<const NodePrecision*> cancelled_in(nodes.size());
  for (auto number = std::ssize(nodes); number-- > 0;) {
    NodePrecision& node = nodes[number];
    const NodeStats& seen = stats[number];
    const auto blame = [&](Cause cause, const std::string& message) {
      node.cause = cause;
      node.message = message;
    };
    const std::string overflow = seen.largest.subject + overflow_text(seen.largest.size, format);
    if (!kept[number]) {
      if (node.overflows > 0 && !node.is_fixed) node.message = overflow;
      continue;
    }
    for (const int taker : seen.takers) {
      const NodePrecision* later = cancelled_in[taker];
      if (later != nullptr && size_of(node) > cancelling * size_of(*later))
        cancelled_in[number] = later;
    }

    if (node.overflows > 0) {
      blame(Cause::overflow, overflow);
    } else if (seen.overflows_within) {
      blame(Cause::overflow, fmt::format("has sums or values within it beyond {}, where {} ends",
                                         rough_number(largest_finite(format)), name_of(format)));
    } else if (seen.effect_in_range < node.effect / 4) {
      blame(Cause::underflow, faint_text(seen, format));
    } else if (seen.largest_operand > cancelling * size_of(node) &&
               node.added_error > cancelling * epsilon_of(format) / 2) {
      cancelled_in[number] = &node;
      blame(Cause::cancellation,
            fmt::format("makes values up to {} from values up to {}, where {} has steps of {}",
                        rough_number(size_of(node)), rough_number(seen.largest_operand),
                        name_of(format), rough_number(spacing_at(seen.largest_operand, format))));
    } else if (const NodePrecision* later = cancelled_in[number]) {
      blame(Cause::cancellation,
            fmt::format("reaches {}, where {} has steps of {}, and {} then cancels down to {}",
                        rough_number(size_of(node)), name_of(format),
                        rough_number(spacing_at(size_of(node), format)), quote(later->name),
                        rough_number(size_of(*later))));
    } else {
      blame(
          Cause::rounding,
          fmt::format("is rounded by {} of its largest value, which alone moves the outputs by {}",
                      rough_number(node.added_error), rough_number(node.effect)));
    }
  }
}

}  // namespace lockstep::fuzz
