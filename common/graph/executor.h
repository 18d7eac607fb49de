#pragma once

#include <lockstep/graph.h>

namespace lockstep {

/// Holds the values of one run, and does what the executor says: an engine, or an adapter.
class Machine {
 public:
  virtual ~Machine() = default;

  virtual void load(const Graph::Input& input) = 0;
  virtual void compute(const Graph::Step& step) = 0;
  virtual HostTensor read(Graph::Id value) = 0;
  virtual void release(Graph::Id value) = 0;
};

class EngineMachine : public Machine {
 public:
  /// An input that is not among `given` is uploaded.
  explicit EngineMachine(Engine& engine, NamedTensors given = {})
      : engine_(engine), given_(std::move(given)) {}

  void load(const Graph::Input& input) override;
  void compute(const Graph::Step& step) override;
  HostTensor read(Graph::Id value) override { return tensor(value).read(); }
  void release(Graph::Id value) override { live_.erase(value); }

  const Tensor& tensor(Graph::Id value) const { return live_.at(value); }

 private:
  Engine& engine_;
  NamedTensors given_;
  std::unordered_map<Graph::Id, Tensor> live_;
};

/// By the number of each step, the values that a run releases as that step ends.
std::vector<std::vector<Graph::Id>> releases_of(const Graph& graph);

/// Told the number of each step before it starts.
using StepObserver = std::function<void(int step)>;

/// The one executor. An exception ends the run, and leaves the machine with what was live.
void execute(const Graph& graph, Machine& machine, const StepObserver& observer = {});

}  // namespace lockstep
