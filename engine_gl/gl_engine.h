#pragma once

#include <lockstep/gl_tuning.h>

#include "engine_gl/tuning/tuned_plan.h"
#include "engine_gl/workspace.h"

namespace lockstep::gl {

class GlEngine final : public Engine {
 public:
  GlEngine(const std::shared_ptr<GlDevice>& device, const GlOptions& options);

  /// Throws InvalidArgument for an engine of another kind.
  static GlEngine& from(Engine& engine);

  EngineInfo info() const override;
  bool supports(const Op& op) const override;
  std::int64_t compiled_programs() const override;

  Workspace& workspace() { return workspace_; }
  Context& context() const { return workspace_.device().context(); }
  const GlOptions& options() const { return options_; }
  const Tunings& tunings() const;
  std::int64_t tuned_steps() const;
  std::vector<TuningReport> take_tuning_reports();
  Tensor handle(const Packed& tensor) {
    return {shared_from_this(), tensor.spec(), tensor.storage};
  }

 private:
  Tensor store(const HostTensor& values) override;
  Tensor store_exactly(const HostTensor& values) override;
  bool change_storage(FloatFormat format) override;
  Tensor store_again(const Tensor& tensor) override;
  Tensor compute(const Call& call) override;
  std::unique_ptr<Replay> record(GraphPlan& plan) override;
  HostTensor download(const Tensor& tensor) override;
  std::unique_ptr<Transfer> start_download(const Tensor& tensor) override;
  void finish() override;
  void leave_thread() override { context().leave_thread(); }
  MemoryStats physical_memory() const override { return workspace_.memory(); }
  Pool& pool() override { return workspace_.pool(); }
  PathCounts take_path_counts() override { return workspace_.paths().take(); }

  GlOptions options_;
  Workspace workspace_;
  Tunings tunings_;
  std::int64_t tuned_steps_ = 0;
  std::vector<TuningReport> tuning_reports_;
};

}  // namespace lockstep::gl
