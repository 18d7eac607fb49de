#pragma once

#include "common/compile/plan.h"
#include "engine_cpu/buffers.h"

namespace lockstep::cpu {

/// A compiled graph: the tasks of its kernels, and one arena for all that they pass on.
class Tape final : public Replay {
 public:
  using Kernel = std::function<Array(const GraphPlan::Step& step, std::span<const Tensor> operands,
                                     std::span<const Tensor> chained)>;

  Tape(Engine& engine, BufferPool& pool) : engine_(engine), pool_(pool) {}

  /// `kernel` calls the members below.
  void record(GraphPlan& plan, const Kernel& kernel);
  std::vector<Tensor> run(std::span<const Tensor> inputs) override;

  void add(std::function<void()> task) { tasks_.push_back(std::move(task)); }
  std::shared_ptr<Memory> allocate(std::int64_t bytes);
  std::optional<Array> part_of(const Array& x, std::int64_t first, const Shape& shape);
  bool is_weight(const Array& x) const {
    return x.storage && slot_of(x) == nullptr && plan_->options.pack_weights;
  }
  /// Whether there is room to keep the weight packed. If so, this takes that room.
  bool keeps_packed(const Array& weight);

 private:
  /// Memory that gets its address later.
  struct Slot final : Memory {
    std::int64_t bytes() const override { return size; }

    std::int64_t size = 0;
    /// The slot that it is part of, or itself; and where in that.
    Slot* whole = this;
    std::int64_t offset = 0;
    /// The steps that need it.
    int first_step = 0;
    int last_step = 0;
    /// An input's or an output's, which each call gives another place.
    bool is_outside = false;
  };

  static Slot* slot_of(const Array& x) { return dynamic_cast<Slot*>(x.storage.get()); }
  Array as_output(const Array& x);

  void place_slots();

  Engine& engine_;
  BufferPool& pool_;
  /// While it records.
  GraphPlan* plan_ = nullptr;
  int step_ = 0;
  std::int64_t packed_bytes_ = 0;

  std::vector<std::shared_ptr<Slot>> slots_;
  std::vector<Array> inputs_;
  std::vector<Array> outputs_;
  /// Parts of inputs and of outputs.
  std::vector<Slot*> moving_;
  std::vector<std::function<void()>> tasks_;
  std::shared_ptr<Memory> arena_;
};

}  // namespace lockstep::cpu
