#include "engine_gl/tape.h"

#include <ranges>
#include <unordered_set>

#include "common/base/at_exit.h"
#include "engine_gl/gl_engine.h"
#include "engine_gl/kernels/kernels.h"
#include "engine_gl/planning/baking.h"
#include "engine_gl/planning/textures.h"

namespace lockstep::gl {

void Tape::Slot::hold(std::shared_ptr<Backing> lease) {
  held = std::move(lease);
  texture_ = held ? &held->texture() : nullptr;
  for (Slot* guest : guests) guest->texture_ = texture_;
}

std::shared_ptr<Backing> Tape::allocate(std::int64_t texels, bool half) {
  const std::shared_ptr<Slot>& slot = slots_.emplace_back(std::make_shared<Slot>());
  slot->texels = texels;
  slot->is_half = half;
  return slot;
}

TextureSpec Tape::usual_texture(const Slot& slot) const {
  return TextureSpec::holding(slot.texels, workspace_.settings().max_texture_size, slot.is_half);
}

/// A result that has no slot of its own is copied to one.
Packed Tape::as_output(const Packed& x) {
  if (!x.storage) return x;
  Slot* slot = slot_of(x);
  if (slot == nullptr || slot->kind == Slot::Kind::outside)
    return as_output(copy(workspace_, x, is_half(x)));
  slot->kind = Slot::Kind::outside;
  return x;
}

Tape::Tape(GlEngine& engine, GraphPlan& plan, const Kernel& kernel, const Tunings& tunings)
    : options(plan.options), engine_(engine), workspace_(engine.workspace()) {
  const auto handle = [&](const Packed& x) { return engine_.handle(x); };
  workspace_.record(this, [&] {
    for (GraphPlan::Id id = 0; id < plan.inputs; ++id) {
      const auto& [shape, dtype] = plan[id].spec;
      const Role role = shape.rank() == 0 ? Role::temporary : Role::result;
      const Packed& input = inputs_.emplace_back(
          workspace_.allocate_as_is({shape, dtype}, workspace_.wants_half(dtype, role)));
      if (input.storage) slot_of(input)->kind = Slot::Kind::outside;
    }
    const auto on_step = [&](const GraphPlan::Step& step, const auto&... operands) {
      const AtExit end_step([this] {
        workspace_.tune({});
        step_ = nullptr;
      });
      std::string call = call_of(plan, step, engine.options());
      if (const auto tuned = tunings.find(call); tuned != tunings.end()) {
        workspace_.tune(tuned->second);
        ++tuned_steps_;
      }
      step_ =
          std::make_shared<Step>(Step{std::move(call), workspace_.settings().drawing.own_programs});
      step_->result = kernel(step, operands...);
      return handle(step_->result);
    };
    for (const Tensor& result : walk(plan, engine, collect<Tensor>(inputs_, handle), on_step))
      outputs_.push_back(as_output(Packed::of(result)));
  });
  cuts.clear();
  drop_unread_draws();
  if (plan.options.pack_weights) make_weights(plan);
  for (const Take& take : takes_) upload_constants(take.draw, plan);
  share_textures(plan);
  build_programs();
}

void Tape::drop_unread_draws() {
  std::unordered_set<const Slot*> read;
  const auto is_unread = [&](const Take& take) {
    const Slot* target = slot_of(take.draw.target);
    return target->kind == Slot::Kind::passing && !read.contains(target);
  };
  for (const Take& take : takes_ | std::views::reverse) {
    if (is_unread(take)) continue;
    for (const Packed& input : take.draw.inputs) read.insert(slot_of(input));
  }
  std::erase_if(takes_, is_unread);
}

void Tape::make_weights(GraphPlan& plan) {
  const auto is_weight = [](const Packed& x) {
    return slot_of(x) == nullptr || slot_of(x)->kind == Slot::Kind::weight;
  };
  const auto texels_of = [](const Packed& x) { return Packing(x.shape).texels(); };
  // Its first draw decides. One that spreads a little far is cheaper to repeat than to keep.
  for (const Take& take : takes_) {
    const Draw& draw = take.draw;
    Slot& slot = *slot_of(draw.target);
    if (draw.filling || std::exchange(slot.first, 0) == 0) continue;
    std::int64_t read = 0;
    for (const Packed& input : draw.inputs) read += input.storage ? texels_of(input) : 0;
    if (slot.kind == Slot::Kind::passing && draw.more_targets.empty() &&
        std::ranges::all_of(draw.inputs, is_weight) && slot.texels <= 4 * read) {
      slot.kind = Slot::Kind::weight;
      ++plan.passes["pack_weights"];
    }
  }
  std::erase_if(slots_, [](const auto& slot) { return slot->kind == Slot::Kind::weight; });
  for (Take& take : takes_) {
    Slot& slot = *slot_of(take.draw.target);
    if (slot.kind != Slot::Kind::weight) continue;
    if (!slot.held) slot.hold(workspace_.texture_for(slot.texels, slot.is_half));
    upload_constants(take.draw, plan);
    workspace_.submit(std::exchange(take.draw, {}), Recurs::never);
  }
  std::erase_if(takes_, [](const Take& take) { return !take.draw.target.storage; });
}

void Tape::upload_constants(const Draw& draw, GraphPlan& plan) {
  for (const Packed& input : draw.inputs) {
    auto* constant = dynamic_cast<Constant*>(input.storage.get());
    if (constant == nullptr || !constant->is_on_host()) continue;
    constant->hold(workspace_.upload_as(*constant->values(), constant->is_half).storage);
    if (constant->is_remade() && options.pack_weights) ++plan.passes["pack_weights"];
  }
}

void Tape::share_textures(GraphPlan& plan) {
  for (const auto& slot : slots_) slot->first = -1;
  for (int number = 0; number < std::ssize(takes_); ++number) {
    const Draw& draw = takes_[number].draw;
    const auto write = [&](const Packed& target) {
      Slot& slot = *slot_of(target);
      if (slot.first < 0) slot.first = number;
      slot.last = number;
      slot.keeps_width |= !draw.more_targets.empty();
    };
    write(draw.target);
    std::ranges::for_each(draw.more_targets, write);
    for (const Packed& input : draw.inputs) {
      if (Slot* read = slot_of(input)) read->last = number;
    }
  }
  std::vector<Slot*> written;
  for (const auto& slot : slots_) {
    if (slot->first >= 0) written.push_back(slot.get());
  }
  const std::vector<std::size_t> hosts =
      plan_textures(collect<TextureNeed>(written, [&](const Slot* slot) {
        const bool is_output = slot->kind == Slot::Kind::outside;
        return TextureNeed{slot->texels,
                           slot->is_half,
                           slot->first,
                           options.plan_memory && !is_output ? slot->last : INT32_MAX,
                           usual_texture(*slot).width,
                           slot->keeps_width,
                           is_output};
      }));
  for (std::size_t i = 0; i < written.size(); ++i) {
    if (hosts[i] == i) continue;
    written[hosts[i]]->guests.push_back(written[i]);
    ++plan.passes["plan_memory"];
  }
  for (std::size_t i = 0; i < written.size(); ++i) {
    Slot& slot = *written[i];
    if (hosts[i] == i && slot.kind == Slot::Kind::passing)
      slot.hold(workspace_.texture_for(slot.texels, slot.is_half));
  }
}

void Tape::build_programs() {
  // Any texture of their usual size shows how the outside tensors will lie.
  const AtExit let_go([this] { release_outside(); });
  for (const auto& slot : slots_) {
    if (slot->kind == Slot::Kind::outside)
      slot->hold(workspace_.pool().acquire(usual_texture(*slot)));
  }
  std::vector<Take*> large;
  for (Take& take : takes_) {
    take.draw.lay_out(workspace_.settings().work_budget);
    if (!take.draw.filling && take.draw.lanes == GlDevice::all_lanes &&
        take.draw.size() >= workspace_.settings().bake_work)
      large.push_back(&take);
  }
  const auto shared = plan_baking(collect<BakingNeed>(large, [](const Take* take) {
    return BakingNeed{&take->draw.spec, &take->draw.uniforms,
                      !take->step || take->step->has_own_programs};
  }));
  for (Take& take : takes_) take.draw.spec.baked = activation_among(take.draw.uniforms);
  for (std::size_t i = 0; i < large.size(); ++i) workspace_.bake(large[i]->draw, shared[i]);
  for (Take& take : takes_) {
    if (take.draw.filling) continue;
    take.program = workspace_.program_for(take.draw);
    take.values = take.program->values_of(take.draw.uniforms);
    if (!take.step) continue;
    take.step->size = std::max(take.step->size, take.draw.size());
    take.step->shaders = take.step->shaders * 31 + ShaderSpecHash()(take.draw.spec);
  }
}

void Tape::release_outside() {
  for (const std::vector<Packed>* tensors : {&inputs_, &outputs_}) {
    for (const Packed& x : *tensors) {
      if (x.storage) slot_of(x)->hold(nullptr);
    }
  }
}

std::vector<Tensor> Tape::hold_outside(std::span<const Tensor> inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Slot* slot = slot_of(inputs_[i]);
    if (slot == nullptr) continue;
    // The programs are for one format, and one width.
    const Packed given = Packed::of(inputs[i]);
    const bool fits = given.storage->texture().spec() == usual_texture(*slot);
    slot->hold(fits ? given.storage : copy(workspace_, given, slot->is_half).storage);
  }
  return collect<Tensor>(outputs_, [&](const Packed& output) {
    Slot* slot = slot_of(output);
    if (slot != nullptr) slot->hold(workspace_.pool().acquire(usual_texture(*slot)));
    return engine_.handle({output.shape, output.dtype, slot == nullptr ? nullptr : slot->held});
  });
}

void Tape::issue(const Take& take) const {
  workspace_.issue(take.draw, take.program.get(), take.values);
}

std::vector<Tensor> Tape::run(std::span<const Tensor> inputs) {
  const Context::Visit visit(engine_.context());
  const AtExit let_go([this] { release_outside(); });
  std::vector<Tensor> results = hold_outside(inputs);
  for (const Take& take : takes_) issue(take);
  return results;
}

void Tape::run_by_step(std::span<const Tensor> inputs, Targets targets, const StepVisitor& visit) {
  const AtExit let_go([this] { release_outside(); });
  hold_outside(inputs);
  for (int next = 0; next < std::ssize(takes_) && takes_[next].step;) {
    const Step* step = takes_[next].step.get();
    visit(*step, [&] {
      for (; next < std::ssize(takes_) && takes_[next].step.get() == step; ++next) {
        const Draw& draw = takes_[next].draw;
        if (targets == Targets::poisoned && slot_of(draw.target)->first == next) {
          workspace_.poison(draw.target);
          for (const Packed& other : draw.more_targets) workspace_.poison(other);
        }
        issue(takes_[next]);
      }
    });
  }
}

}  // namespace lockstep::gl
