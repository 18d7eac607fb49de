#pragma once

#include <lockstep/engine.h>

#include "fuzz/case/case.h"
#include "fuzz/reference/noise.h"

namespace lockstep::fuzz {

/// Ops in `float32`, with noise between them. Each op runs without noise as it is added.
class NoisyGraph {
 public:
  /// A value's number. `Graph::none` is an operand that is left out.
  using Node = Id;

  explicit NoisyGraph(std::shared_ptr<Engine> engine) : engine_(std::move(engine)) {}

  Node constant(const HostTensor& values) { return add({.plain = engine_->upload(values)}); }
  Node call(const Op& op, const std::vector<Node>& operands, const std::any& options);
  Node with(Node x, Noise noise);
  /// Marks a call as one whose result a small error may change by a large step.
  void mark_as_jump(Node x) { has_jumps_ = nodes_[x].is_jump = true; }
  bool has_jumps() const { return has_jumps_; }

  /// Its value without any noise.
  const Tensor& plain(Node x) const { return nodes_[x].plain; }
  bool is_noisy(Node x) const { return x != Graph::none && nodes_[x].is_noisy; }
  Engine& engine() const { return *engine_; }

  /// One draw of a value. With a `scale` other than 1, the errors are those that the plain values
  /// would get, so that the opposite scale gives the opposite errors. A jump keeps its plain result
  /// unless the draw `takes_jumps`.
  HostTensor sample(Node x, std::uint64_t seed, float scale, bool takes_jumps = false) const;

 private:
  struct Entry {
    Tensor plain;
    /// Null for a constant, and for noise.
    const Op* op = nullptr;
    std::vector<Node> operands;
    std::any options;
    Noise noise;
    bool is_noisy = false;
    bool is_jump = false;
    Node last_use = Graph::none;
  };

  Node add(Entry entry);

  std::shared_ptr<Engine> engine_;
  std::vector<Entry> nodes_;
  bool has_jumps_ = false;
};

}  // namespace lockstep::fuzz
