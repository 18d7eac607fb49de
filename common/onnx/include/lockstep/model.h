#pragma once

// ONNX models. Link lockstep::onnx. docs/models.md says what can be imported.

#include <set>

#include <lockstep/compile.h>

namespace lockstep {

/// An input or an output of a model.
struct Port {
  struct Axis {
    /// Without one, the axis is dynamic, and may have a name.
    std::optional<std::int64_t> size;
    std::string name;
  };

  /// Nothing if an axis is dynamic.
  std::optional<Shape> fixed_shape() const;

  std::string name;
  ElementType type = ElementType::float32;
  /// Nothing if even the rank is open.
  std::optional<std::vector<Axis>> axes;
};

/// `float32[batch,3,224,224]`
std::string to_string(const Port& port);

/// A model as a graph, for inputs of certain shapes.
struct ModelGraph {
  struct Output {
    std::string name;
    ElementType type;
    Graph::Id value;
  };

  struct Node {
    std::string op;
    /// Whether ONNX has no form of it in another float type.
    bool has_fixed_type = false;
    /// Whether it is a `Pow` of 2.
    bool is_square = false;
    /// That of its first result.
    ElementType type = ElementType::float32;
  };

  /// Throws InvalidArgument, naming the node, if a guard is false.
  void check_guards(const std::function<HostTensor(Graph::Id)>& read) const;

  /// Its inputs have the model's names.
  Graph graph;
  /// In the model's order.
  std::vector<Output> outputs;
  /// Further outputs of the graph. The results are right only if each of these is true.
  std::vector<Graph::Id> guards;
  /// The error message for each guard that is false.
  std::map<Graph::Id, std::string> guard_errors;
  /// The model's name for the node of each step, by the name of that step's result.
  std::map<std::string, std::string> nodes;
  /// The model's name for each constant that comes from its own, and not from a lowering.
  std::map<std::string, std::string> weights;
  /// The nodes that were imported, and the types of their values, by the model's names.
  std::map<std::string, Node> sources;
  std::map<std::string, ElementType> types;
  /// The inputs whose values decided a shape or a branch. The graph is only for those values.
  std::map<std::string, Graph::Listed> deciding;
  /// The `If` nodes that left a branch out because of the values of an input.
  std::vector<std::string> untaken;
  /// A sentence for each output whose declared shape or type is not the computed one.
  std::vector<std::string> misdeclared;
};

namespace lowering {
struct Definition;
}

/// Whether a node that changes nothing, such as `Identity`, still gets a step.
enum class IdleNodes : std::uint8_t { dropped, kept };

/// A network from an ONNX file. One thread at a time may call it.
class Model {
 public:
  /// Gives the values of an input.
  using InputReader = std::function<Graph::Listed(const std::string& name)>;

  /// Throws FileError. What the model needs and we lack is no error yet.
  explicit Model(const std::string& path);
  /// From memory, with external data in `folder`. Throws InvalidArgument or FileError.
  static Model from_bytes(std::string_view bytes, const std::string& folder = ".");

  /// Without those that have a default value.
  std::vector<Port> inputs() const;
  /// With them, as these may be given too.
  const std::vector<Port>& all_inputs() const;
  const std::vector<Port>& outputs() const;
  std::int64_t opset() const;
  /// How many nodes there are of each op, with those in branches and functions.
  std::map<std::string, std::int64_t> ops() const;
  /// The ops and types that keep it from being imported.
  std::set<std::string> lacks() const;
  /// The paths of the files that hold its external data.
  std::vector<std::string> files() const;

  /// Folds away what is constant, on `folder` if that is a CPU engine, and otherwise on a new one.
  /// Each input that has a source keeps it. Where the values of one without decide something,
  /// `read` is asked for them. Throws InvalidArgument.
  ModelGraph import(Place folder, const std::vector<Graph::Input>& inputs,
                    const InputReader& read = {}, IdleNodes idle = IdleNodes::dropped) const;

  /// Runs it on the engine of its inputs. It stays there, compiled, until a call has
  /// another engine, other shapes or other deciding values. Throws InvalidArgument.
  NamedTensors operator()(const NamedTensors& inputs);
  /// For a model with one input and one output.
  Tensor operator()(const Tensor& input);

 private:
  explicit Model(std::shared_ptr<const lowering::Definition> definition)
      : definition_(std::move(definition)) {}

  bool is_ready_for(const NamedTensors& inputs) const;

  struct Ready {
    ModelGraph imported;
    std::shared_ptr<Engine> engine;
    std::map<std::string, TensorSpec> specs;
    Compiled compiled;
  };

  std::shared_ptr<const lowering::Definition> definition_;
  std::optional<Ready> ready_;
};

/// A graph as a model of opset 20. Inputs that have a source become its weights. Throws
/// InvalidArgument for an op that has no counterpart there.
std::string encode_onnx(const Graph& graph);

/// The model at `path`, with each of these nodes in its float type, and casts between them. Its
/// inputs and outputs stay as they are; functions are inlined, and external data is taken in.
/// `imported` is an import of it. Throws FileError.
std::string retyped_model(const std::string& path, const ModelGraph& imported,
                          const std::map<std::string, ElementType>& nodes);

/// A TensorProto, as in the `.pb` files of ONNX's test data. Throws FileError.
HostTensor load_onnx_tensor(const std::string& path);

/// Writes a .npy file in a model's own type; `bfloat16`, which NumPy lacks, as `float32`. Throws
/// FileError.
void save_npy(const std::string& path, const HostTensor& tensor, ElementType type);

}  // namespace lockstep
