#pragma once

#include "fuzz/conversion/stretch.h"
#include "fuzz/reference/noise.h"

namespace lockstep::fuzz {

/// Both parts of a stretch in one `float32` graph, on the operands that the converted model had.
/// Nothing is rounded on the way, so the parts can differ only by a slip, by `float32` arithmetic,
/// and by the rounding that their stored weights came with.
class IdealGraph {
 public:
  /// Each argument must outlive this.
  IdealGraph(const ModelPair& models, const Stretch& stretch);

  /// The errors that the weights may have, by their ids in the graph.
  std::map<Id, Noise> doubts() const;
  bool has_doubts() const { return !doubted_.empty(); }
  bool has_quantised_weights() const;
  Id add(const std::string& op, std::vector<Id> operands, const Dict& attributes = {});
  Id constant(const Listed& values);

  /// Whether either part has a node that computes on quantised values.
  bool is_quantised;
  Graph graph;
  // The results, all in the original's layout.
  Id original = Graph::none;
  Id converted = Graph::none;
  /// The same two, with quantised values kept within the range of their levels.
  Id original_clipped = Graph::none;
  Id converted_clipped = Graph::none;

 private:
  /// One model's part, as it is being written.
  struct Part {
    const ModelRun& run;
    const std::set<Id>& values;
    bool clips = false;
    /// Its values in `graph`.
    std::map<Id, Id> written;
    bool has_skipped_clip = false;
  };
  /// A stored weight, and the type that it was rounded to. Any integer type stands for levels.
  struct Weight {
    Listed values;
    ElementType type;
  };

  Id write(Part& part, Id result);
  Id leaf(Part& part, Id value, const Step* user);
  /// `Graph::none` for a step that needs no change.
  Id without_rounding(Part& part, const Step& step, const std::vector<Id>& operands);
  Id as_float(Id value);
  Id as_original(Id value);
  void settle_doubts(std::size_t original_weights);

  const ModelPair& models_;
  const Stretch& stretch_;
  std::vector<std::pair<Id, Weight>> weights_;
  std::map<Id, Weight> doubted_;
};

}  // namespace lockstep::fuzz
