#include <set>

#include "common/compile/passes.h"
#include "common/ops/composites.h"
#include "common/ops/window.h"

namespace lockstep {
namespace {

using Source = Chain::Source;

bool is_link(const GraphPlan::Step& step) {
  return step.op != nullptr && step.op->is_elementwise && !step.op->kernel.has_value() &&
         step.spec.shape.elements() > 0;
}

bool is_number(const GraphPlan::Step& step) {
  return step.constant && step.constant->elements() == 1;
}

/// Whether its kernel can go on to a chain that ends in that dtype. The chain's result takes the
/// place of the kernel's own.
bool takes_chain(const GraphPlan::Step& step, DType dtype) {
  if (step.is("integer_matmul") || step.is("integer_conv2d")) return dtype != DType::boolean;
  return dtype == DType::float32 &&
         (step.is("matmul") || step.is("conv2d") || step.is("depthwise_conv2d") ||
          step.is("layer_norm") || step.op == &QuantisedMatmul::op());
}

/// Elementwise steps of which only the last is read by any other.
struct Group {
  /// Takes the step in, unless that would make the chain too long or too wide.
  bool admit(const GraphPlan& plan, GraphPlan::Id id) {
    std::set<GraphPlan::Id> wanted = operands;
    wanted.erase(id);
    for (const GraphPlan::Id operand : plan[id].operands) {
      if (!is_number(plan[operand])) wanted.insert(operand);
    }
    if (std::ssize(wanted) > Chain::max_operands || std::ssize(members) == Chain::max_links)
      return false;
    operands = std::move(wanted);
    members.insert(id);
    return true;
  }

  std::set<GraphPlan::Id> members;
  std::set<GraphPlan::Id> operands;
};

GraphPlan::Step chain_of(const GraphPlan& plan, const Group& group) {
  const GraphPlan::Step& last = plan[*group.members.rbegin()];
  GraphPlan::Step fused{.spec = last.spec, .origin = last.origin};
  std::map<GraphPlan::Id, Source> sources;
  for (const GraphPlan::Id id : group.operands) {
    sources.emplace(id, Source::operand(std::ssize(fused.chained), plan[id].spec.dtype));
    fused.chained.push_back(id);
  }
  for (const GraphPlan::Id id : group.members) {
    Chain::Link link{plan[id].op, {}, plan[id].options, plan[id].spec.dtype};
    for (const GraphPlan::Id operand : plan[id].operands) {
      const GraphPlan::Step& given = plan[operand];
      link.sources.push_back(is_number(given)
                                 ? Source::constant(given.constant->at(0), given.spec.dtype)
                                 : sources.at(operand));
    }
    sources.emplace(id, fused.chain.add(std::move(link)));
  }
  return fused;
}

/// Makes the chain's operand at `position` its first, which the step's own kernel then gives.
void bring_to_front(GraphPlan::Step& step, int position) {
  step.chained[position] = step.chained[0];
  step.chained[0] = GraphPlan::none;
  for (Chain::Link& link : step.chain.links) {
    for (Source& source : link.sources) {
      if (source.kind == Source::Kind::operand && (source.index == 0 || source.index == position))
        source.index = position - source.index;
    }
  }
}

/// Whether it multiplies matrices, with no bias or activation and the first one upright.
bool is_plain_matmul(const GraphPlan& plan, const GraphPlan::Step& step) {
  if (!step.is("matmul")) return false;
  const MatmulOptions& options = *step.options_if<MatmulOptions>();
  const auto is_matrix = [&](GraphPlan::Id id) {
    const Shape& shape = plan[id].spec.shape;
    return shape.rank() >= 2 && shape[-1] > 1 && shape[-2] > 1 && shape.elements() > 0;
  };
  return !options.transpose_a && options.activation == Activation::linear &&
         std::ranges::all_of(step.operands | std::views::drop(2),
                             [](GraphPlan::Id id) { return id == GraphPlan::none; }) &&
         is_matrix(step.operands[0]) && is_matrix(step.operands[1]);
}

/// The attention that ends in this step, if there is one. That of a single query is left alone,
/// since its scores are only one row.
std::optional<GraphPlan::Step> attention_behind(const GraphPlan& plan, const GraphPlan::Step& last,
                                                const std::vector<GraphPlan::Ids>& readers) {
  if (!is_plain_matmul(plan, last) || last.options_if<MatmulOptions>()->transpose_b)
    return std::nullopt;
  const GraphPlan::Step& softmax = plan[last.operands[0]];
  const Shape& shape = softmax.spec.shape;
  if (!softmax.is("softmax") || last.spec.shape.with(-1, shape[-1]) != shape ||
      resolve_axis(softmax.options_if<SoftmaxOptions>()->axis, shape.rank()) != shape.rank() - 1)
    return std::nullopt;
  GraphPlan::Id scores = softmax.operands[0];
  if (readers[last.operands[0]].size() > 1 || readers[scores].size() > 1) return std::nullopt;
  const auto gives_scores = [&](GraphPlan::Id id) {
    return is_plain_matmul(plan, plan[id]) && plan[id].spec.shape == shape &&
           readers[id].size() == 1;
  };

  GraphPlan::Step fused{.spec = last.spec, .op = &Attention::op(), .origin = last.origin};
  if (const GraphPlan::Step& masking = plan[scores]; masking.op == nullptr) {
    const auto product = std::ranges::find_if(masking.chained, gives_scores);
    if (product == masking.chained.end()) return std::nullopt;
    scores = *product;
    std::tie(fused.chain, fused.chained) = std::tie(masking.chain, masking.chained);
    bring_to_front(fused, static_cast<int>(product - masking.chained.begin()));
  }
  if (!gives_scores(scores)) return std::nullopt;
  fused.operands = {plan[scores].operands[0], plan[scores].operands[1], last.operands[1]};
  fused.options = Attention{plan[scores].options_if<MatmulOptions>()->transpose_b};
  return fused;
}

/// A picture is often the largest value of its network, so its transposed copy is left out.
std::int64_t fuse_transposed_pictures(GraphPlan& plan, const std::vector<GraphPlan::Ids>& readers) {
  std::int64_t fused = 0;
  for (GraphPlan::Step& step : plan.steps) {
    if (!step.is("conv2d") || step.options_if<Conv2dOptions>()->layout != Layout::nhwc) continue;
    const GraphPlan::Step& image = plan[step.operands[0]];
    if (!image.is("transpose") || image.options_if<TransposeOptions>()->perm != nchw_to_nhwc() ||
        image.spec.shape[-1] > picture_channels || readers[step.operands[0]].size() > 1)
      continue;
    step.operands[0] = image.operands[0];
    step.takes_planes = true;
    ++fused;
  }
  return fused;
}

}  // namespace

std::int64_t fuse_dequantise(GraphPlan& plan) {
  std::int64_t fused = 0;
  for (GraphPlan::Step& step : plan.steps) {
    if (!step.is("matmul")) continue;
    const MatmulOptions options = *step.options_if<MatmulOptions>();
    const GraphPlan::Step& weights = plan[step.operands[1]];
    if (!weights.is("dequantise") || weights.spec.shape.elements() == 0 || options.transpose_a ||
        !options.transpose_b)
      continue;
    step.op = &QuantisedMatmul::op();
    step.options = QuantisedMatmul{options, *weights.options_if<DequantiseOptions>()};
    step.operands[1] = weights.operands[0];
    step.operands.resize(QuantisedMatmul::scales_operand, GraphPlan::none);
    step.operands.insert(step.operands.end(), weights.operands.begin() + 1, weights.operands.end());
    ++fused;
  }
  plan.prune();
  return fused;
}

std::int64_t fuse_chains(GraphPlan& plan) {
  const std::vector<GraphPlan::Ids> readers = plan.readers();
  // By the step that ends each.
  std::map<GraphPlan::Id, Group> groups;
  GraphPlan::Ids end_of(plan.size() + 1, GraphPlan::none);
  for (GraphPlan::Id id = plan.size(); id-- > 0;) {
    if (!is_link(plan[id])) continue;
    const GraphPlan::Id end = end_of[readers[id].front()];
    // A step that broadcasts to its readers would be computed many times over.
    const bool joins =
        end != GraphPlan::none &&
        plan[id].spec.shape.elements() == plan[end].spec.shape.elements() &&
        std::ranges::all_of(readers[id],
                            [&](GraphPlan::Id reader) { return end_of[reader] == end; }) &&
        groups[end].admit(plan, id);
    end_of[id] = joins ? end : id;
    if (!joins) groups[id].admit(plan, id);
  }
  for (const auto& [end, group] : groups) plan.steps[end] = chain_of(plan, group);
  plan.prune();
  return std::ssize(groups);
}

std::int64_t fuse_attention(GraphPlan& plan) {
  const std::vector<GraphPlan::Ids> readers = plan.readers();
  std::int64_t fused = 0;
  for (GraphPlan::Step& step : plan.steps) {
    if (std::optional<GraphPlan::Step> attention = attention_behind(plan, step, readers)) {
      step = std::move(*attention);
      ++fused;
    }
  }
  plan.prune();
  return fused;
}

std::int64_t fuse_products(GraphPlan& plan) {
  const std::vector<GraphPlan::Ids> readers = plan.readers();
  std::int64_t fused = 0;
  for (GraphPlan::Step& step : plan.steps) {
    if (step.op != nullptr) continue;
    // The latest, so that no product waits for another.
    for (int position = static_cast<int>(step.chained.size()); position-- > 0;) {
      const GraphPlan::Id id = step.chained[position];
      const GraphPlan::Step& product = plan[id];
      if (!takes_chain(product, step.spec.dtype) || !product.chain.empty() ||
          product.spec.shape != step.spec.shape || readers[id].size() > 1)
        continue;
      bring_to_front(step, position);
      std::tie(step.op, step.operands, step.options) =
          std::tie(product.op, product.operands, product.options);
      ++fused;
      break;
    }
  }
  fused += fuse_transposed_pictures(plan, readers);
  plan.prune();
  return fused;
}

}  // namespace lockstep
