#include "common/onnx/lowerings/windows.h"

#include "common/base/numeric.h"

namespace lockstep::lowering {

std::string_view auto_pad_of(const Site& n) {
  return n.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

std::vector<Reach> stated_reaches(const Site& n, const Wire& x, const Dims& taps) {
  const std::size_t count = taps.size();
  require(count >= 1 && count <= 3 && std::cmp_equal(x.rank(), count + 2),
          "a window of {} axes does not fit {}", count, to_string(x.spec()));
  require(n.integers("kernel_shape", taps) == taps, "its kernel_shape is not that of its weights");
  const Dims strides = n.integers("strides", Dims(count, 1));
  const Dims dilations = n.integers("dilations", Dims(count, 1));
  const Dims none(2 * count);
  const Dims pads = auto_pad_of(n) == "NOTSET" ? n.integers("pads", none) : none;
  require(strides.size() == count && dilations.size() == count && pads.size() == 2 * count,
          "its strides, dilations or pads are not for {} axes", count);
  std::vector<Reach> reaches;
  for (std::size_t i = 0; i < count; ++i) {
    require(
        taps[i] > 0 && strides[i] > 0 && dilations[i] > 0 && pads[i] >= 0 && pads[i + count] >= 0,
        "its window, strides and dilations must be above 0, and its pads not below");
    reaches.push_back({x.size(2 + std::ssize(reaches)), taps[i], strides[i], dilations[i], pads[i],
                       pads[i + count]});
  }
  return reaches;
}

Wire without_cuts(Wire x, std::vector<Reach>& axes) {
  for (int i = 0; i < std::ssize(axes); ++i) {
    if (axes[i].before >= 0) continue;
    x = padded(x, 2 + i, {axes[i].before, 0});
    axes[i].size += std::exchange(axes[i].before, 0);
  }
  return x;
}

std::vector<Reach> reaches_of(const Site& n, const Wire& x, const Dims& taps) {
  std::vector<Reach> reaches = stated_reaches(n, x, taps);
  for (Reach& axis : reaches) {
    if (!auto_pad_of(n).starts_with("SAME")) break;
    const std::int64_t covered = (ceil_div(axis.size, axis.stride) - 1) * axis.stride + axis.span();
    const std::int64_t total = std::max<std::int64_t>(covered - axis.size, 0);
    const std::int64_t cut = (axis.size - covered - (auto_pad_of(n) == "SAME_LOWER" ? 1 : 0)) / 2;
    if (cut > 0 && n.builder.reads_otherwise(Ambiguity::same_pads_below_zero)) {
      axis.before = -cut;
      continue;
    }
    axis.before = auto_pad_of(n) == "SAME_UPPER" ? total / 2 : total - total / 2;
    axis.after = total - axis.before;
  }
  return reaches;
}

}  // namespace lockstep::lowering
