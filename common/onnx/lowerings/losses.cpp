#include "common/onnx/lowerings/lowerings.h"

namespace lockstep::lowering {
namespace {

/// `logs` is [N, classes, ...], and the node's second operand has a class for each of its lines.
Wire negative_log_likelihood(const Site& n, const Wire& logs) {
  const Wire is_counted = n.has("ignore_index")
                              ? binary("not_equal", n[1], n.integer("ignore_index"))
                              : expanded(n[1].as(ElementType::boolean).like(1), n[1].shape());
  const Wire labels = where(is_counted, n[1], n[1].like(0));
  guard_lengths(labels, logs.size(1) - 1);
  const auto counted = [&](const Wire& x) { return where(is_counted, x, logs.like(0)); };
  const Wire weights = n.optional(2) ? op("gather", {n[2], labels}, AxisOptions{}) : logs.like(1);
  const Wire picked =
      without_axis(op("gather_elements", {logs, with_axis(labels, 1)}, AxisOptions{1}), 1);
  Wire losses = counted(picked("neg") * weights);
  const std::string_view reduction = n.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return losses;
  const Wire total = losses("sum", ReduceOptions{});
  return reduction == "sum" ? total : total / counted(weights)("sum", ReduceOptions{});
}

}  // namespace

void add_losses(Lowerings& table) {
  table["NegativeLogLikelihoodLoss"] = [](const Site& n) {
    return negative_log_likelihood(n, n[0]);
  };
  table["SoftmaxCrossEntropyLoss"] = [](const Site& n) {
    const Wire logs = n[0]("log_softmax", SoftmaxOptions{1});
    return Results{negative_log_likelihood(n, logs), logs};
  };
}

}  // namespace lockstep::lowering
