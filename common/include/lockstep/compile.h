#pragma once

#include <lockstep/graph.h>

namespace lockstep {

/// The passes, in their order. Each can be turned off; the names are those of `--set`.
struct CompileOptions {
  /// A batch norm with constant statistics becomes arithmetic that other passes can fuse.
  bool fold_batch_norms = true;
  /// Images go to `nhwc` once, and stay there.
  bool change_layout = true;
  /// Moves that change nothing are dropped, and neighbouring ones are merged.
  bool merge_moves = true;
  /// A matmul takes quantised weights as they are packed, so that their floats are never stored.
  bool fuse_dequantise = true;
  /// What depends on constants alone is computed once.
  bool fold_constants = true;
  /// Elementwise steps become one loop, or one shader.
  bool fuse_chains = true;
  /// Two matmuls with a softmax between them become one kernel, which never holds all the scores.
  bool fuse_attention = true;
  /// A bias, an activation, a residual or any other chain is applied as its product or its layer
  /// norm is made.
  bool fuse_products = true;
  /// Constants are brought once into the order that kernels read.
  bool pack_weights = true;
  /// Values that are never live together share memory.
  bool plan_memory = true;

  /// The most bytes of constants that the CPU engine keeps packed. It packs the others anew in each
  /// call, which takes longer and gives the same bits. This is no pass, and `--set` lacks it.
  std::int64_t packed_bytes = INT64_MAX;
  /// The time in which the GL engine may try other ways to run the large steps, and keep the
  /// fastest. docs/tuning.md has more. This is no pass either.
  double tune_seconds = 0;
  /// Has the GL engine round the weights of products to halves, which changes the results. Nor is
  /// this a pass.
  bool half_weights = false;

  LOCKSTEP_FIELDS(fold_batch_norms, change_layout, merge_moves, fuse_dequantise, fold_constants,
                  fuse_chains, fuse_attention, fuse_products, pack_weights, plan_memory)
};

/// A graph that is ready to be called many times. It holds its constants and its working memory on
/// the engine, and follows that engine's thread rule. Copies share all of it.
class Compiled {
 public:
  /// What `Graph::run` gives for these inputs. Results stay as they are through later calls. Under
  /// a Profiler or a Recorder, it runs the graph's own steps, for them to see. Throws
  /// InvalidArgument unless each of `given` fits an input that is not constant.
  NamedTensors operator()(const NamedTensors& given = {}) const;

  /// How often each pass took effect, by its name in CompileOptions.
  const PathCounts& passes() const;
  /// The results of the graph's steps that are still computed, though perhaps in another layout.
  /// To have these as outputs would undo no fusion.
  const std::vector<Graph::Id>& held() const;

 private:
  friend Compiled compile(const Graph& graph, Place place, const CompileOptions& options);
  struct State;
  State& state() const;

  std::shared_ptr<State> state_;
};

/// Does ahead all the planning, allocating and building of programs that running the graph takes.
/// Inputs that are marked as constant are its weights. Throws InvalidArgument for a graph with an
/// invalid step, and whatever its steps would throw.
Compiled compile(const Graph& graph, Place place, const CompileOptions& options = {});

}  // namespace lockstep
