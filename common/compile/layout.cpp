// An op on `nchw` images becomes one on `nhwc` between two transposes. The second then sinks
// through the steps that follow, until it meets its inverse or a step that it cannot pass.

#include <numeric>
#include <set>

#include "common/base/collect.h"
#include "common/compile/passes.h"
#include "common/ops/axes.h"
#include "common/ops/composites.h"
#include "common/ops/window.h"

namespace lockstep {
namespace {

Dims inverse_of(const Dims& permutation) {
  Dims inverse(permutation.size());
  for (std::int64_t axis = 0; axis < std::ssize(permutation); ++axis)
    inverse[permutation[axis]] = axis;
  return inverse;
}

template <class T>
void reorder(std::vector<T>& by_axis, const Dims& permutation) {
  by_axis = collect<T>(permutation, [&](std::int64_t axis) { return by_axis[axis]; });
}

/// The axes of a reshape's result in the order of `held`, whose axis `place[i]` is axis i of its
/// operand. Nothing if it joins axes that are not neighbours there.
std::optional<Dims> order_after_reshape(const Shape& held, const Dims& place, const Shape& result) {
  Dims places = place;
  std::erase_if(places, [&](std::int64_t axis) { return held[axis] == 1; });
  // Axes of size 1 come first, where they cost a packed layout nothing.
  Dims ranks(result.rank(), -1);
  auto next = places.begin();
  std::int64_t group = 0;
  std::int64_t taken = 1;
  std::int64_t made = 1;
  for (int axis = 0; axis < result.rank(); ++axis) {
    if (result[axis] == 1) continue;
    if (made == taken) taken *= held[group = *next++];
    for (made *= result[axis]; taken % made != 0; taken *= held[*next++]) {
      if (*next < next[-1] || held.elements(next[-1] + 1, *next) != 1) return std::nullopt;
    }
    ranks[axis] = group;
  }
  Dims order(result.rank());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::int64_t axis) { return ranks[axis]; });
  return order;
}

class LayoutChange {
 public:
  using Id = GraphPlan::Id;

  LayoutChange(GraphPlan& plan, bool has_group_mean)
      : steps_(plan), has_group_mean_(has_group_mean) {}

  std::int64_t run() {
    return steps_.run([this](const GraphPlan::Step& step) -> std::optional<Id> {
      if (step.spec.shape.elements() == 0 || step.op->kernel.has_value()) return std::nullopt;
      if (takes_nchw_image(step)) return on_nhwc(step);
      if (step.is("layer_norm")) return has_group_mean_ ? group_norm_on_nhwc(step) : std::nullopt;
      // A group norm ends by undoing its own reshape.
      if (const Id x = behind_reshape(step.operands[0]);
          step.is("reshape") && sinking_.contains(x) && steps_.shape_of(x) == step.spec.shape)
        return x;
      const std::optional<Dims> sinking = permutation_to_sink(step);
      return sinking ? sunk(step, *sinking) : std::nullopt;
    });
  }

 private:
  static bool takes_nchw_image(const GraphPlan::Step& step) {
    constexpr std::array ops{"conv2d",   "depthwise_conv2d", "conv2d_transpose", "integer_conv2d",
                             "max_pool", "min_pool",         "avg_pool"};
    return std::ranges::count(ops, step.op->name) > 0 &&
           step.op->print(step.options).find("layout") != nullptr;
  }

  /// That of the first operand which is as large as any, and comes from a transpose that sinks.
  std::optional<Dims> permutation_to_sink(const GraphPlan::Step& step) const {
    for (const Id id : step.operands) {
      if (id == GraphPlan::none) continue;
      const Shape shape = steps_.shape_of(id);
      std::optional<Dims> permutation = steps_.permutation_behind(id);
      if ((sinking_.contains(id) || permutation == nhwc_to_nchw()) &&
          (!step.op->is_elementwise || shape == step.spec.shape))
        return permutation;
      if (!step.op->is_elementwise && !step.is("concat")) break;
    }
    return std::nullopt;
  }

  /// An operand that broadcasts, under the axes of `order`.
  Id lined_up(Id x, const Dims& order) {
    const Shape shape = steps_.shape_of(x);
    if (shape.elements() == 1) return x;
    return steps_.transposed(steps_.reshaped(x, shape.padded_to(std::ssize(order))), order);
  }

  /// Transposes a result back, and lets that sink.
  Id restored(const GraphPlan::Step& step, Id held, const Dims& permutation) {
    if (steps_[held].computes() && steps_[held].origin == GraphPlan::none)
      steps_.set_origin(held, step.origin);
    const Id result = steps_.transposed(held, permutation);
    if (steps_[result].is("transpose")) sinking_.insert(result);
    return result;
  }

  Id on_nhwc(const GraphPlan::Step& step) {
    const Dims order = step.spec.shape.rank() == 4 ? nchw_to_nhwc() : Dims{1, 2, 0};
    Dict attributes = step.op->print(step.options);
    attributes.erase("layout");
    if (step.is("conv2d_transpose"))
      attributes.set("output_shape", Value::list_of(permuted(step.spec.shape, order)));
    GraphPlan::Ids operands = step.operands;
    operands[0] = steps_.transposed(operands[0], order);
    // A bias or a slope of rank 1 runs along the channels under either layout.
    for (Id& id : operands | std::views::drop(2)) {
      if (id != GraphPlan::none && steps_.shape_of(id).rank() > 1) id = lined_up(id, order);
    }
    return restored(step, steps_.add(*step.op, operands, step.op->parse(attributes)),
                    inverse_of(order));
  }

  Id behind_reshape(Id x) const { return steps_[x].is("reshape") ? steps_[x].operands[0] : x; }

  /// A group norm or an instance norm is a `layer_norm` from axis 2 on, of [N, groups, ...].
  std::optional<Id> group_norm_on_nhwc(const GraphPlan::Step& step) {
    const auto [axis, epsilon] = *step.options_if<LayerNormOptions>();
    const Shape& shape = step.spec.shape;
    const Id image = behind_reshape(step.operands[0]);
    const std::optional<Dims> place = steps_.permutation_behind(image);
    if (resolve_axis(axis, shape.rank()) != 2 || !sinking_.contains(image) || !place)
      return std::nullopt;
    const Id x = steps_[image].operands[0];
    const Shape held = steps_.shape_of(x);
    const auto is_by_group = [&](Id id) {
      return id == GraphPlan::none ||
             steps_.shape_of(id).padded_to(shape.rank()).with(1, 1).elements() == 1;
    };
    if ((*place)[0] != 0 || (*place)[1] != held.rank() - 1 || held[0] != shape[0] ||
        held[-1] % shape[1] != 0 ||
        !std::ranges::all_of(step.operands | std::views::drop(1), is_by_group))
      return std::nullopt;

    const Shape by_channel = Shape{held[-1]}.padded_to(held.rank()).with(0, held[0]);
    const auto group_mean = [&](GraphPlan::Ids operands) {
      return steps_.add({{by_channel}, &GroupMean::op(), std::move(operands), GroupMean{shape[1]}});
    };
    const Id mean = group_mean({x});
    HostTensor added;
    added.set(0, epsilon);
    const Id factor =
        steps_.add("rsqrt", {steps_.add("add", {group_mean({x, mean}), steps_.add(added)})});
    Id y = steps_.add("mul", {steps_.add("sub", {x, mean}), factor});
    for (std::size_t i = 1; i < step.operands.size(); ++i) {
      const Id given = step.operands[i];
      // Exporters write ones and zeros here, and the true scale after it.
      const auto is_neutral = [&](float value) { return value == (i == 1 ? 1 : 0); };
      if (given == GraphPlan::none ||
          (steps_[given].constant &&
           std::ranges::all_of(steps_[given].constant->values<float>(), is_neutral)))
        continue;
      const Id column = steps_.reshaped(given, {steps_.shape_of(given).elements(), 1});
      const Id spread =
          steps_.add("broadcast_to", {column}, ShapeOptions{{shape[1], held[-1] / shape[1]}});
      y = steps_.add(i == 1 ? "mul" : "add", {y, steps_.reshaped(spread, {held[-1]})});
    }
    return steps_.reshaped(restored(step, y, *place), shape);
  }

  Id reshape_sunk(const GraphPlan::Step& step, Id held, const Dims& order) {
    return restored(step, steps_.reshaped(held, permuted(step.spec.shape, order)),
                    inverse_of(order));
  }

  /// Axis i of the operand is axis `place[i]` of what is held.
  std::optional<Id> sunk(const GraphPlan::Step& step, const Dims& place) {
    const Dims order = inverse_of(place);
    const int rank = static_cast<int>(place.size());
    const auto on_held = [&](const GraphPlan::Ids& operands, std::any options) {
      return restored(step, steps_.add(*step.op, operands, std::move(options)), place);
    };
    const auto placed = [&](const AxisOptions* options) {
      return AxisOptions{place[resolve_axis(options->axis, rank)]};
    };
    if (step.op->is_elementwise) {
      return on_held(collect<Id>(step.operands, [&](Id id) { return lined_up(id, order); }),
                     step.options);
    }
    if (step.is("concat")) {
      return on_held(
          collect<Id>(step.operands, [&](Id id) { return steps_.transposed(id, order); }),
          placed(step.options_if<AxisOptions>()));
    }
    const Id held = steps_[step.operands[0]].operands[0];
    if (step.is("gather") && steps_.shape_of(step.operands[1]).rank() == 1)
      return on_held({held, step.operands[1]}, placed(step.options_if<AxisOptions>()));
    if (const auto* given = step.options_if<TransposeOptions>())
      return restored(step, step.operands[0], resolve_permutation(given->perm, rank));
    if (const auto* given = step.options_if<PadOptions>()) {
      PadOptions options = *given;
      reorder(options.paddings, order);
      return on_held({held}, options);
    }
    if (const auto* given = step.options_if<SliceOptions>()) {
      SliceOptions options = *given;
      reorder(options.begin, order);
      reorder(options.end, order);
      if (options.steps) reorder(*options.steps, order);
      return on_held({held}, options);
    }
    if (const auto* given = step.options_if<ReduceOptions>()) {
      const AxisSet reduced_axes = resolve_axes(given->axes, rank);
      Dims axes;
      for (int axis = 0; axis < rank; ++axis) {
        if (reduced_axes[axis]) axes.push_back(place[axis]);
      }
      const Id kept = steps_.add(*step.op, {held}, ReduceOptions{axes, true});
      if (given->keep_dims) return restored(step, kept, place);
      // Dropping axes of size 1 joins none.
      return reshape_sunk(step, kept,
                          *order_after_reshape(steps_.shape_of(kept), place, step.spec.shape));
    }
    if (!step.is("reshape")) return std::nullopt;
    const auto after = order_after_reshape(steps_.shape_of(held), place, step.spec.shape);
    return after ? std::optional(reshape_sunk(step, held, *after)) : std::nullopt;
  }

  Rewriter steps_;
  bool has_group_mean_;
  /// The transposes that this pass has made.
  std::set<Id> sinking_;
};

}  // namespace

std::int64_t change_layout(GraphPlan& plan, const Engine& engine) {
  return LayoutChange(plan, engine.supports(GroupMean::op())).run();
}

}  // namespace lockstep
