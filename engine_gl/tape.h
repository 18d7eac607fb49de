#pragma once

#include "common/compile/plan.h"
#include "engine_gl/draw.h"
#include "engine_gl/tuning/tuned_plan.h"

namespace lockstep::gl {

class GlEngine;
class Workspace;

/// A compiled graph: the draws of its kernels, with their programs, uniforms and textures.
class Tape final : public Replay {
 public:
  using Kernel = std::function<Packed(const GraphPlan::Step& step, std::span<const Tensor> operands,
                                      std::span<const Tensor> chained)>;

  /// A step of the plan that has draws.
  struct Step {
    /// As a tuned plan names it.
    std::string call;
    bool has_own_programs;
    /// It holds its values only right after the step's draws.
    Packed result;
    /// That of its largest draw.
    std::int64_t size = 0;
    /// A hash of its shaders.
    std::size_t shaders = 0;
  };
  /// Must call `draw` once.
  using StepVisitor = std::function<void(const Step& step, const std::function<void()>& draw)>;
  /// Whether each texture is first filled with poison, so that no stale value can pass for a
  /// result.
  enum class Targets : std::uint8_t { as_they_are, poisoned };

  /// Records the plan.
  Tape(GlEngine& engine, GraphPlan& plan, const Kernel& kernel, const Tunings& tunings);
  std::vector<Tensor> run(std::span<const Tensor> inputs) override;
  /// For the tuner, which times or reads each step.
  void run_by_step(std::span<const Tensor> inputs, Targets targets, const StepVisitor& visit);
  /// How many of its steps had an entry in the tunings.
  std::int64_t tuned_steps() const { return tuned_steps_; }

  // For the workspace, while it records.
  std::shared_ptr<Backing> allocate(std::int64_t texels, bool half);
  void add(Draw draw) { takes_.push_back({std::move(draw), step_}); }
  std::unordered_map<const Backing*, Cut> cuts;
  CompileOptions options;

 private:
  /// A tensor's need of a texture, which is met once all draws are known.
  struct Slot final : Backing {
    enum class Kind : std::uint8_t {
      /// Shares a texture with others.
      passing,
      /// Made from constants alone, and only once.
      weight,
      /// An input or an output, which has another texture in each call.
      outside,
    };

    std::int64_t bytes() const override { return texels * (is_half ? 8 : 16); }
    void hold(std::shared_ptr<Backing> lease);

    std::int64_t texels = 0;
    Kind kind = Kind::passing;
    /// The draws that need it.
    int first = -1;
    int last = -1;
    /// The targets of one draw must be equally wide.
    bool keeps_width = false;
    std::shared_ptr<Backing> held;
    /// Those that use whichever texture it holds.
    std::vector<Slot*> guests;
  };

  struct Take {
    Draw draw;
    /// Null for a copy to an output.
    std::shared_ptr<Step> step;
    std::shared_ptr<const Program> program;
    Program::Values values;
  };

  static Slot* slot_of(const Packed& x) { return dynamic_cast<Slot*>(x.storage.get()); }
  Packed as_output(const Packed& x);
  void drop_unread_draws();
  void make_weights(GraphPlan& plan);
  void upload_constants(const Draw& draw, GraphPlan& plan);
  void share_textures(GraphPlan& plan);
  void build_programs();
  /// Gives the inputs and the outputs their textures, until `release_outside`. Returns the outputs.
  std::vector<Tensor> hold_outside(std::span<const Tensor> inputs);
  void release_outside();
  void issue(const Take& take) const;
  TextureSpec usual_texture(const Slot& slot) const;

  GlEngine& engine_;
  Workspace& workspace_;
  std::vector<std::shared_ptr<Slot>> slots_;
  std::vector<Packed> inputs_;
  std::vector<Packed> outputs_;
  std::vector<Take> takes_;
  std::int64_t tuned_steps_ = 0;
  /// The one that is being recorded.
  std::shared_ptr<Step> step_;
};

}  // namespace lockstep::gl
