// Reductions, movement and indexing.

#include "common/base/text.h"
#include "common/onnx/export/writer.h"
#include "common/ops/axes.h"
#include "common/ops/movement.h"

namespace lockstep::exporting {
namespace {

std::string reduce(Writer& w, const char* op) {
  const auto& [axes, keep_dims] = w.options<ReduceOptions>();
  if (axes && axes->empty()) return w[0];
  return w.node(op, axes ? Names{w[0], w.list(*axes)} : Names{w[0]},
                {{"keepdims", integer(keep_dims)}});
}

std::string position(Writer& w, const char* op) {
  const auto& [axis, keep_dims] = w.options<ArgOptions>();
  return w.cast(w.node(op, {w[0]}, {{"axis", integer(axis)}, {"keepdims", integer(keep_dims)}}),
                ElementType::int32);
}

template <class Options>
std::string sliced(Writer& w) {
  Dims starts;
  Dims ends;
  Dims steps;
  for (const auto& [first, step, count] : stretches_of(w.spec().shape, w.options<Options>())) {
    starts.push_back(count == 0 ? 0 : first);
    steps.push_back(count <= 1 ? 1 : step);
    const std::int64_t end = starts.back() + steps.back() * count;
    ends.push_back(end < 0 ? INT32_MIN : std::min<std::int64_t>(end, INT32_MAX));
  }
  return starts.empty() ? w[0]
                        : w.node("Slice", {w[0], w.list(starts), w.list(ends), "", w.list(steps)});
}

std::string padded(Writer& w) {
  const auto& [paddings, mode, value] = w.options<PadOptions>();
  require(mode != PadMode::symmetric, "a symmetric pad has no ONNX form");
  Dims pads;
  for (const int side : {0, 1}) {
    for (const Pair& cells : paddings) pads.push_back(cells[side]);
  }
  const double held = mode != PadMode::constant          ? 0
                      : w.spec().dtype == DType::boolean ? value != 0
                                                         : value;
  return pads.empty()
             ? w[0]
             : w.node("Pad", {w[0], w.list(pads), w.scalar(held)}, {{"mode", text(name_of(mode))}});
}

std::string top_k(Writer& w, bool gives_positions) {
  const auto& [k, axis, largest] = w.options<TopKOptions>();
  std::string values;
  const std::string positions =
      w.node_of_two("TopK", {w[0], w.list({k})},
                    {{"axis", integer(axis)}, {"largest", integer(largest)}}, values);
  return gives_positions ? w.cast(positions, ElementType::int32) : values;
}

Attributes axis_of(const Writer& w) { return {{"axis", integer(w.options<AxisOptions>().axis)}}; }

}  // namespace

void add_tensor_ops(Translations& table) {
  using Pairs = std::initializer_list<std::pair<const char*, const char*>>;
  for (const auto& [ours, onnx] : Pairs{{"sum", "ReduceSum"},
                                        {"prod", "ReduceProd"},
                                        {"min", "ReduceMin"},
                                        {"max", "ReduceMax"},
                                        {"mean", "ReduceMean"},
                                        {"logsumexp", "ReduceLogSumExp"},
                                        {"any", "ReduceMax"},
                                        {"all", "ReduceMin"}})
    table[ours] = [op = onnx](Writer& w) { return reduce(w, op); };
  table["argmin"] = [](Writer& w) { return position(w, "ArgMin"); };
  table["argmax"] = [](Writer& w) { return position(w, "ArgMax"); };
  table["cumsum"] = [](Writer& w) {
    const auto& [axis, exclusive, reverse] = w.options<CumsumOptions>();
    return w.node("CumSum", {w[0], w.list({axis})},
                  {{"exclusive", integer(exclusive)}, {"reverse", integer(reverse)}});
  };

  table["reshape"] = [](Writer& w) { return w.reshaped(w[0], w.result().shape); };
  table["transpose"] = [](Writer& w) {
    const Dims order =
        resolve_permutation(w.options<TransposeOptions>().perm, w.spec().shape.rank());
    return order.empty() ? w[0] : w.permuted(w[0], order);
  };
  table["slice"] = sliced<SliceOptions>;
  table["reverse"] = sliced<ReverseOptions>;
  table["concat"] = [](Writer& w) { return w.node("Concat", w.operands(), axis_of(w)); };
  table["pad"] = padded;
  table["tile"] = [](Writer& w) {
    return w.node("Tile", {w[0], w.list(w.options<TileOptions>().reps)});
  };
  table["broadcast_to"] = [](Writer& w) {
    return w.node("Expand", {w[0], w.list(w.result().shape)});
  };

  table["gather"] = [](Writer& w) { return w.node("Gather", w.operands(), axis_of(w)); };
  table["gather_elements"] = [](Writer& w) {
    return w.node("GatherElements", w.operands(), axis_of(w));
  };
  table["gather_nd"] = [](Writer& w) {
    return w.node("GatherND", {w[0], w.cast(w[1], ElementType::int64)},
                  {{"batch_dims", integer(w.options<GatherNdOptions>().batch_dims)}});
  };
  table["scatter_elements"] = [](Writer& w) {
    const auto& [axis, reduction] = w.options<ScatterOptions>();
    return w.node("ScatterElements", w.operands(),
                  {{"axis", integer(axis)}, {"reduction", text(name_of(reduction))}});
  };
  table["scatter_nd"] = [](Writer& w) {
    return w.node("ScatterND", {w[0], w.cast(w[1], ElementType::int64), w[2]},
                  {{"reduction", text(name_of(w.options<ScatterNdOptions>().reduction))}});
  };
  table["top_k"] = [](Writer& w) { return top_k(w, false); };
  table["top_k_positions"] = [](Writer& w) { return top_k(w, true); };
}

}  // namespace lockstep::exporting
