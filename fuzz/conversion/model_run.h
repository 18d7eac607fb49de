#pragma once

#include "fuzz/onnx/model.h"

namespace lockstep::fuzz {

/// What an integer stands for: `(level - zero) * scale`.
struct Quantisation {
  double scale = 1;
  double zero = 0;

  bool operator==(const Quantisation&) const = default;
};

/// Whether an ONNX op computes on quantised values.
bool is_quantised_op(std::string_view op);
bool is_narrow_float(ElementType type);
bool is_narrow_integer(ElementType type);

/// What becomes of a value that its type cannot hold.
enum class Overflow : std::uint8_t { kept_finite, infinite };

using TrueValues = std::shared_ptr<const std::vector<lowering::Wide>>;

/// One run of a model, with every value kept. Each node's result is rounded to its declared type.
class ModelRun {
 public:
  struct Value {
    /// Empty for a value within a node.
    std::string name;
    /// Null unless it is a node's result.
    const Node* node = nullptr;
    ElementType type = ElementType::float32;
    /// Whether it depends on the elements of an input.
    bool varies = false;
    /// The earliest named value of which this is only another layout, or a cast.
    Id root = Graph::none;
    std::optional<Quantisation> quantisation;
    /// Whether it holds the levels of quantised weights, as floats.
    bool holds_levels = false;
    /// Whether a `Resize` computes it on the way from levels to levels.
    bool mixes_levels = false;
    bool overflows = false;
    /// Whether a host step computes it from the inputs. The graph then has it as a constant.
    bool is_from_host = false;
    Tensor tensor;
    /// Null unless `tensor` holds only the nearest values of 32 bits.
    TrueValues true_values;
  };

  /// The values that another engine has `shown`, by name, take the place of those of `engine`.
  /// `model` must outlive this. Throws InvalidArgument or FileError.
  ModelRun(const OnnxModel& model, std::shared_ptr<Engine> engine,
           Overflow overflow = Overflow::kept_finite, const ByName<Listed>& shown = {});
  ModelRun(const ModelRun&) = delete;

  const Value& operator[](Id value) const { return values_.at(value); }
  const Graph& graph() const { return reference_.graph; }
  const OnnxModel& model() const { return model_; }
  /// Without functions, and without the nodes that no output needs.
  const ModelParts& parts() const { return parts_; }
  Engine& engine() const { return *engine_; }
  /// Null for an input or a constant.
  const Step* step_of(Id value) const;
  /// The values of an input or a constant, which are shared with the model.
  Listed source_of(Id value) const;
  /// `Graph::none` if no step needs a value of that name.
  Id id_of(const std::string& name) const;
  /// Those of the model, in order.
  std::span<const ModelValue> outputs() const;
  /// Whether a sum of products gives it, as in a matmul or a convolution, and it varies.
  bool is_product(Id value) const;
  /// The most products on any way through these values.
  int depth_of(const std::set<Id>& values) const;
  /// False if rounding has changed a shape that values decide, so that later values mean nothing.
  bool kept_its_shapes() const;

  /// The scale and the zero point that a node takes from that input on, if both are single
  /// constants.
  std::optional<Quantisation> quantisation_at(const Node& node, std::size_t position) const;
  /// The outputs that the model would give if it had `other` for that value.
  std::vector<HostTensor> outputs_with(Id value, const HostTensor& other) const;

 private:
  void name_values();
  void run(const ByName<Listed>& shown);
  Tensor rounded(Id value, const Tensor& exact, bool& overflows) const;
  void find_roots();
  void find_levels();
  void find_quantisations();

  const OnnxModel& model_;
  ModelParts parts_;
  std::shared_ptr<Engine> engine_;
  Overflow overflow_;
  ReferenceGraph reference_;
  std::vector<Value> values_;
  ByName<Id> ids_;
};

}  // namespace lockstep::fuzz
