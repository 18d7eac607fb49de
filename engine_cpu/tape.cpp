#include "engine_cpu/tape.h"

#include <cstring>

#include "common/compile/arena.h"

namespace lockstep::cpu {

std::shared_ptr<Memory> Tape::allocate(std::int64_t bytes) {
  const std::shared_ptr<Slot>& slot = slots_.emplace_back(std::make_shared<Slot>());
  slot->size = bytes;
  slot->first_step = slot->last_step = step_;
  return slot;
}

std::optional<Array> Tape::part_of(const Array& x, std::int64_t first, const Shape& shape) {
  const Slot* source = slot_of(x);
  if (source == nullptr || !plan_->options.plan_memory) return std::nullopt;
  ++plan_->passes["plan_memory"];
  const Array part{shape, x.dtype, allocate(shape.elements() * size_of(x.dtype))};
  slot_of(part)->whole = source->whole;
  slot_of(part)->offset = source->offset + first * size_of(x.dtype);
  return part;
}

bool Tape::keeps_packed(const Array& weight) {
  const std::int64_t bytes = weight.storage->bytes();
  if (bytes > plan_->options.packed_bytes - packed_bytes_) return false;
  packed_bytes_ += bytes;
  ++plan_->passes["pack_weights"];
  return true;
}

/// A result that is not all of a slot of its own is copied to one.
Array Tape::as_output(const Array& x) {
  Slot* slot = slot_of(x);
  if (slot == nullptr) return x;
  if (slot->whole == slot && !slot->is_outside) {
    slot->is_outside = true;
    return x;
  }
  slot->whole->last_step = step_;
  const Array copy{x.shape, x.dtype, allocate(slot->size)};
  add([x, copy] { std::memcpy(copy.storage->address, x.storage->address, x.storage->bytes()); });
  return as_output(copy);
}

void Tape::record(GraphPlan& plan, const Kernel& kernel) {
  plan_ = &plan;
  const auto handle = [&](const Array& x) {
    return Tensor(engine_.shared_from_this(), x.spec(), x.storage);
  };
  for (GraphPlan::Id id = 0; id < plan.inputs; ++id) {
    const TensorSpec& spec = plan[id].spec;
    const Array& input = inputs_.emplace_back(
        Array{spec.shape, spec.dtype, spec.bytes() > 0 ? allocate(spec.bytes()) : nullptr});
    if (input.storage) slot_of(input)->is_outside = true;
  }
  const auto on_step = [&](const GraphPlan::Step& step, std::span<const Tensor> operands,
                           std::span<const Tensor> chained) {
    ++step_;
    for (const std::span<const Tensor>& tensors : {operands, chained}) {
      for (const Tensor& tensor : tensors) {
        Slot* slot = tensor.has_value() ? slot_of(Array::of(tensor)) : nullptr;
        if (slot != nullptr) slot->whole->last_step = step_;
      }
    }
    return handle(kernel(step, operands, chained));
  };
  const std::vector<Tensor> results =
      walk(plan, engine_, collect<Tensor>(inputs_, handle), on_step);
  ++step_;
  for (const Tensor& result : results) outputs_.push_back(as_output(Array::of(result)));
  place_slots();
  plan_ = nullptr;
}

void Tape::place_slots() {
  std::vector<Slot*> inside;
  for (const auto& slot : slots_) {
    if (slot->whole == slot.get() && !slot->is_outside) inside.push_back(slot.get());
  }
  const Arena arena = plan_arena(collect<Lifetime>(inside, [&](const Slot* slot) {
    return Lifetime{slot->size, slot->first_step,
                    plan_->options.plan_memory ? slot->last_step : step_};
  }));
  if (arena.is_shared) ++plan_->passes["plan_memory"];
  if (arena.bytes > 0) arena_ = pool_.acquire(arena.bytes);
  for (std::size_t i = 0; i < inside.size(); ++i)
    inside[i]->address = arena_->address + arena.offsets[i];
  for (const auto& slot : slots_) {
    if (slot->whole == slot.get()) continue;
    if (slot->whole->is_outside) {
      moving_.push_back(slot.get());
    } else {
      slot->address = slot->whole->address + slot->offset;
    }
  }
}

std::vector<Tensor> Tape::run(std::span<const Tensor> inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs_[i].storage) inputs_[i].storage->address = Array::of(inputs[i]).storage->address;
  }
  std::vector<Tensor> results = collect<Tensor>(outputs_, [&](const Array& output) {
    std::shared_ptr<Memory> memory = output.storage;
    if (Slot* slot = slot_of(output)) slot->address = (memory = pool_.acquire(slot->size))->address;
    return Tensor(engine_.shared_from_this(), output.spec(), std::move(memory));
  });
  for (Slot* part : moving_) part->address = part->whole->address + part->offset;
  for (const std::function<void()>& task : tasks_) task();
  return results;
}

}  // namespace lockstep::cpu
