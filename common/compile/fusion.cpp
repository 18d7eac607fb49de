#include <set>

#include "common/compile/passes.h"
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

bool is_product(const GraphPlan::Step& step) {
  return step.is("matmul") || step.is("conv2d") || step.is("depthwise_conv2d");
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

/// Makes the chain's operand at `position` its first.
void bring_to_front(GraphPlan::Step& step, int position) {
  std::swap(step.chained[0], step.chained[position]);
  for (Chain::Link& link : step.chain.links) {
    for (Source& source : link.sources) {
      if (source.kind == Source::Kind::operand && (source.index == 0 || source.index == position))
        source.index = position - source.index;
    }
  }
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

std::int64_t fuse_products(GraphPlan& plan) {
  const std::vector<GraphPlan::Ids> readers = plan.readers();
  std::int64_t fused = 0;
  for (GraphPlan::Step& step : plan.steps) {
    if (step.spec.dtype != DType::float32) continue;
    // The latest, so that no product waits for another.
    for (int position = static_cast<int>(step.chained.size()); position-- > 0;) {
      const GraphPlan::Id id = step.chained[position];
      const GraphPlan::Step& product = plan[id];
      if (!is_product(product) || !product.chain.empty() || product.spec != step.spec ||
          readers[id].size() > 1)
        continue;
      bring_to_front(step, position);
      step.chained[0] = GraphPlan::none;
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
