#pragma once

// What an ONNX file says, free of protobuf's classes.

#include <algorithm>
#include <cmath>

#include <lockstep/model.h>
#include <lockstep/options.h>

#include "common/formats/element_format.h"
#include "common/import/constant.h"

namespace lockstep::lowering {

/// Of functions and branches.
constexpr int max_depth = 64;
/// Functions that call each other twice over make many nodes of a small file.
constexpr std::int64_t max_nodes = 200'000;

/// What the name of each of ONNX Runtime's own ops starts with.
inline const std::string runtime_prefix = "com.microsoft.";

struct Body;

/// A single value is a list of one.
struct Attribute {
  Dims integers;
  std::vector<double> numbers;
  std::vector<std::string> texts;
  std::optional<Constant> tensor;
  std::shared_ptr<const Body> body;
  /// In a function: the name of the caller's attribute that this one stands for.
  std::string reference;
  /// For writing: whether even one value is a list.
  bool is_list = false;
};

using Attributes = std::map<std::string, Attribute, std::less<>>;

struct Node {
  /// Never empty: a node without a name goes by its first output.
  std::string name;
  /// With its domain in front, unless that is ONNX's own.
  std::string op;
  /// "" for one that is left out.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes attributes;
};

/// A graph, a branch or a function.
struct Body {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::map<std::string, Constant> constants;
  std::vector<Node> nodes;
};

struct Function {
  Body body;
  Attributes defaults;
  std::int64_t opset = 0;
};

struct Definition {
  Body body;
  std::int64_t opset = 0;
  /// By the op that calls each.
  std::map<std::string, Function> functions;
  std::set<std::string> lacking_types;
  /// What another engine gave for the results of the body's nodes whose ops we lack.
  std::map<std::string, Constant> given;
  /// A case file gives its outputs only names.
  bool declares_outputs = true;
  /// The paths of its external data.
  std::set<std::string> files;
};

/// Where a model's external data may be.
struct DataFolders {
  /// Those of the model at `path`.
  static DataFolders of(const std::string& path);

  /// Each location is relative to this folder, and must stay inside it.
  std::string own;
  /// If the model's file is a link, the folder of its target. A location may link to a file there.
  std::string blobs;
};

/// How the model's own constants of up to 8 bits are held. Only the importer reads packed ones.
enum class NarrowWeights : std::uint8_t { unpacked, packed };

/// Throws InvalidArgument, or FileError for external data.
Definition read_definition(std::string_view bytes, const DataFolders& folders,
                           NarrowWeights narrow = NarrowWeights::unpacked);
/// Throws FileError.
Definition load_definition(const std::string& path, NarrowWeights narrow = NarrowWeights::unpacked);

/// By its number in ONNX's files. Nothing for one that we lack.
std::optional<ElementType> type_numbered(std::int64_t number);
std::int64_t number_of_type(ElementType type);
/// `the type string`
std::string lacking_type(std::int64_t number);
/// ONNX stores every type with its low byte first.
inline ElementFormat format_of(ElementType type) { return {type}; }

inline std::int64_t stored_bytes(ElementType type, const Shape& shape) {
  return bits_in(type) < 8 ? (shape.elements() * bits_in(type) + 7) / 8
                           : shape.elements() * size_of(type);
}
Constant decode_constant(std::string_view bytes, ElementType type, const Shape& shape);
std::string encode_constant(const Constant& constant);
/// As a `.npy` file of its own type, or else of the dtype that holds it.
std::string encode_as_npy(const Constant& constant);

}  // namespace lockstep::lowering
