#pragma once

#include <unordered_map>

#include "engine_gl/draw.h"
#include "engine_gl/memory/constant.h"
#include "engine_gl/planning/paths.h"
#include "engine_gl/planning/settings.h"

namespace lockstep::gl {

class Tape;

/// Under `storage=f16` an op's result is rounded to halves; what passes between its draws is not.
enum class Role : std::uint8_t { result, temporary };

/// Whether a draw may come again, and so repay a program of its own.
enum class Recurs : std::uint8_t { perhaps, never };

/// What kernels need of their engine.
class Workspace {
 public:
  Workspace(std::shared_ptr<GlDevice> device, const GlOptions& options);

  GlDevice& device() const { return *device_; }
  const Settings& settings() const { return settings_; }
  void configure(const GlOptions& options) { settings_ = {options, device_->info()}; }
  /// For the draws from here on.
  void tune(const Tuning& tuning) { settings_.tune(tuning); }
  // Each is for a kernel that will use it, and notes its path.
  Tile product_tile(ProductTile tile);
  Tile line_tile(LineTile tile);
  int work_group_rows();
  PathLog<path_names>& paths() { return paths_; }
  TexturePool& pool() { return pool_; }
  MemoryStats memory() const;

  bool wants_half(DType dtype, Role role) const {
    return dtype == DType::float32 && role == Role::result && settings_.storage == Precision::f16;
  }

  /// Throws LimitError if the tensor does not fit the largest texture.
  Packed allocate(const TensorSpec& spec, bool half);
  /// The same, but never poisoned.
  Packed allocate_as_is(const TensorSpec& spec, bool half);
  std::shared_ptr<Backing> texture_for(std::int64_t texels, bool half);
  Packed upload_as(const HostTensor& values, bool half);
  Packed upload(const HostTensor& values, Role role);
  /// The same; but while a graph is compiled, the values are a constant of it, and must last.
  Packed store(const HostTensor& values, Role role);
  /// Null unless the tensor is a constant that may be brought into another order on the host.
  Constant* packable(const Packed& x) const;
  /// The second operand of a product; in halves, if it is a constant that should be.
  Packed as_weights(const Packed& x);
  HostTensor download(const Packed& tensor);
  /// For a tensor with elements.
  std::unique_ptr<Transfer> start_download(const Packed& tensor);

  /// Fills the tensor's whole texture with hostile values.
  void poison(const Packed& tensor);
  /// Call it when a tensor has been written. Under `poison`, it spoils the padding lanes.
  void written(const Packed& tensor);

  /// Says that the draws from here on are for another call of an op.
  void begin_call() { ++calls_; }
  /// Runs the draw; or, while a graph is compiled, puts it on the tape.
  void submit(Draw draw, Recurs recurs = Recurs::perhaps);
  void record(Tape* tape, const std::function<void()>& kernels);
  /// While a graph is compiled, a reader may fetch from the whole, and so spare the part its draw.
  void note_cut(const Packed& part, Cut cut);
  const Cut* cut_behind(const Packed& part) const;

  // The parts of running a draw that has been laid out.

  /// Gives it a program in which these are constants.
  void bake(Draw& draw, std::vector<Uniform> constants);
  std::shared_ptr<const Program> program_for(const Draw& draw);
  /// Only a draw that fills has no program.
  void issue(const Draw& draw, const Program* program, const Program::Values& values);
  /// For a body with a `main` of its own.
  void paint(Draw draw, GLuint texture, const Region& region);

 private:
  void check_fits(const TensorSpec& spec) const;
  Texel next_poison(DType dtype, bool half);
  /// Gives large, repeated work a program of its own.
  void specialise(Draw& draw);
  void avoid_fetches(Draw& draw) const;
  void use(const Draw& draw, const Program& program, const Program::Values& values);
  /// Call it before a draw, to keep each submission within the work budget.
  void reserve_work(std::int64_t work);

  std::shared_ptr<GlDevice> device_;
  Settings settings_;
  TexturePool pool_;
  PathLog<path_names> paths_;
  std::int64_t calls_ = 0;
  /// For the hash of each baked spec, the call that first had it. A collision only bakes one early.
  std::unordered_map<std::size_t, std::int64_t> seen_;
  std::int64_t submitted_work_ = 0;
  Tape* tape_ = nullptr;
  std::uint32_t poisonings_ = 0;
};

using Args = Arguments<Backing>;
using Kernels = KernelTable<Workspace, Backing>;

}  // namespace lockstep::gl
