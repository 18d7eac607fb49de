#pragma once

// ONNX models. Link lockstep::onnx. docs/onnx-support.md says what can be imported.

#include <set>

#include <lockstep/compile.h>
#include <lockstep/model_graph.h>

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

namespace lowering {
struct Definition;
}

/// Whether a node that changes nothing, such as `Identity`, still gets a step.
enum class IdleNodes : std::uint8_t { dropped, kept };

/// A network from an ONNX file. One thread at a time may call it.
class Model {
 public:
  /// Gives the values of an input.
  using InputReader = ModelGraph::InputReader;

  /// Throws FileError. What the model needs and we lack is no error yet.
  explicit Model(const std::string& path);
  /// From memory, with external data in `folder`. Throws InvalidArgument or FileError.
  static Model from_bytes(std::string_view bytes, const std::string& folder = ".");

  /// For lockstep's own tools.
  explicit Model(std::shared_ptr<const lowering::Definition> definition)
      : definition_(std::move(definition)) {}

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

  /// For each compilation from here on. With `tune_seconds`, the next call tunes it on the device.
  void set_options(const CompileOptions& options) {
    options_ = options;
    stages_.clear();
  }

  /// Runs it on the engine of its inputs. It stays there, compiled, until a call has
  /// another engine, other shapes or other deciding values. Where values decide a shape, as in
  /// `NonZero`, a new size compiles only the nodes from there on. Throws InvalidArgument.
  NamedTensors operator()(const NamedTensors& inputs);
  /// For a model with one input and one output.
  Tensor operator()(const Tensor& input);

 private:
  /// A part of the model, as it was last imported and compiled.
  struct Stage {
    /// Imports and compiles the part if it must.
    NamedTensors run(const NamedTensors& inputs, const CompileOptions& options);
    bool is_ready_for(const NamedTensors& inputs) const;

    std::shared_ptr<const lowering::Definition> definition;
    ModelGraph imported;
    /// Null until it is compiled.
    std::shared_ptr<Engine> engine;
    std::map<std::string, TensorSpec> specs;
    Compiled compiled;
  };

  std::shared_ptr<const lowering::Definition> definition_;
  CompileOptions options_;
  /// From the first call on: the whole model, or its head and its tail.
  std::vector<Stage> stages_;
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
