#pragma once

#include <lockstep/graph.h>

namespace lockstep {

/// Notes every op, read and release on an engine for as long as it lives, to make a Graph of them.
/// A tensor that no recorded op has made becomes an input, and is read when it is first used.
class Recorder final : private EngineObserver {
 public:
  /// `inputs` names the tensors that a run of the graph may be given others for.
  explicit Recorder(std::shared_ptr<Engine> engine, const NamedTensors& inputs = {});

  /// The ops so far, with these outputs. Throws InvalidArgument for one that no recorded op has
  /// made, and Unsupported if a custom kernel has run.
  Graph graph(const NamedTensors& outputs) const;
  /// Writes all that has happened so far as a case file, with the engine's settings. The result of
  /// a custom kernel, which `lockstep` could not run, is an input there. Throws as `save_graph`,
  /// and InvalidArgument if no op has run.
  void save(const std::string& path) const;

 private:
  void ran(const Call& call, const Tensor& result) override;
  void reading(const Tensor& tensor) override;
  void released(std::uint64_t id) noexcept override;
  Graph::Id value_of(const Tensor& tensor, const std::string& name = "");

  std::vector<Graph::Input> inputs_;
  std::vector<Graph::Step> steps_;
  /// By the id of each live tensor.
  std::unordered_map<std::uint64_t, Graph::Id> values_;
  Graph::Id next_value_ = 0;
  std::string custom_op_;
};

}  // namespace lockstep
