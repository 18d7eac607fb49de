#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/stubs/logging.h>
#include <malloc.h>

#include <charconv>
#include <filesystem>
#include <fstream>

#include "common/base/files.h"
#include "common/formats/other_models.h"
#include "common/onnx/protos.h"
#include "common/tensor/read_only.h"

namespace lockstep {
namespace lowering {
namespace {

namespace fs = std::filesystem;

/// Of all the tensors that are not mapped, since external data may be named many times over.
constexpr std::int64_t max_stored_elements = std::int64_t{1} << 30;

// Fields that are newer than these classes.
constexpr int node_overload = 8;
constexpr int function_defaults = 11;
constexpr int function_overload = 13;

std::vector<std::string> newer_field(const auto& proto, int number) {
  std::vector<std::string> values;
  for (int i = 0; i < proto.unknown_fields().field_count(); ++i) {
    const google::protobuf::UnknownField& field = proto.unknown_fields().field(i);
    if (field.number() == number &&
        field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED)
      values.push_back(field.length_delimited());
  }
  return values;
}

void parse(google::protobuf::Message& message, google::protobuf::io::ZeroCopyInputStream&& stream,
           const char* what) {
  const google::protobuf::LogSilencer quiet;
  require(message.ParseFromZeroCopyStream(&stream), "this is not {}, or it is cut short", what);
}

void parse(google::protobuf::Message& message, std::string_view bytes, const char* what) {
  require(bytes.size() <= INT32_MAX, "it is above protobuf's limit of 2 GiB");
  parse(message,
        google::protobuf::io::ArrayInputStream(bytes.data(), static_cast<int>(bytes.size())), what);
}

/// glibc keeps what is freed, though large weights take pages of their own and cannot reuse it.
void return_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

bool is_onnx_domain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::string qualified(const std::string& domain, const std::string& op,
                      const std::vector<std::string>& overload) {
  const std::string variant = join(overload);
  return (is_onnx_domain(domain) ? op : domain + "." + op) + (variant.empty() ? "" : ":" + variant);
}

std::int64_t opset_among(const auto& imports, std::int64_t otherwise) {
  for (const onnx::OperatorSetIdProto& imported : imports) {
    if (is_onnx_domain(imported.domain())) return imported.version();
  }
  return otherwise;
}

class Reader {
 public:
  explicit Reader(DataFolders folders) : folders_(std::move(folders)) {}

  Definition model(onnx::ModelProto proto, NarrowWeights narrow) {
    require(proto.has_graph() && proto.graph().output_size() > 0,
            "this is not an ONNX model: it has no graph with outputs");
    // Each weight is freed as soon as it is decoded, so that the model is not held twice.
    std::map<std::string, Constant> weights;
    std::size_t freed = 0;
    for (onnx::TensorProto& each : *proto.mutable_graph()->mutable_initializer()) {
      add_constant(weights, each, narrow);
      freed += each.raw_data().size();
      onnx::TensorProto().Swap(&each);
      if (freed < 4 << 20) continue;
      return_free_memory();
      freed = 0;
    }
    proto.mutable_graph()->clear_initializer();
    Definition read{body(proto.graph()), opset_among(proto.opset_import(), 0)};
    read.body.constants = std::move(weights);
    require(proto.opset_import_size() > 0, "it states no opset, and may be cut short");
    for (const onnx::FunctionProto& each : proto.functions()) {
      const std::string op = op_of(each);
      require(read.functions.emplace(op, function(each, read.opset)).second,
              "the function {} is defined twice", quote(op));
    }
    for (const auto* ports : {&proto.graph().input(), &proto.graph().output()}) {
      for (const onnx::ValueInfoProto& each : *ports) {
        if (each.has_type() && each.type().value_case() > onnx::TypeProto::kTensorType)
          lacking_.insert("inputs and outputs that are not tensors");
      }
    }
    read.lacking_types = lacking_;
    read.files = files_;
    return read;
  }

  Constant tensor(const onnx::TensorProto& proto, NarrowWeights narrow = NarrowWeights::unpacked) {
    for (const auto& entry : proto.external_data()) {
      if (entry.key() == "location") files_.insert(folders_.own / fs::path(entry.value()));
    }
    const std::optional<ElementType> type = type_of(proto.data_type());
    if (!type) return {};
    return within("the tensor " + quote(proto.name()), [&] {
      const Shape shape = Dims(proto.dims().begin(), proto.dims().end());
      if (auto values = mapped(proto, *type, shape))
        return Constant{*type, std::make_shared<HostTensor>(std::move(*values))};
      if (auto integers =
              narrow == NarrowWeights::packed ? packed(proto, *type, shape) : std::nullopt)
        return Constant{.type = *type, .packed = std::move(integers)};
      count_stored(shape.elements());
      Constant read = decoded(proto, *type, shape);
      read.values = read_only(std::move(read.values));
      return read;
    });
  }

  std::string external(const onnx::TensorProto& proto, std::int64_t bytes) const {
    const auto [path, offset] = place_of(proto, bytes);
    std::string data(bytes, '\0');
    require(std::ifstream(path, std::ios::binary).seekg(offset).read(data.data(), bytes).good(),
            "cannot read its data from {}", quote(path));
    return data;
  }

 private:
  void count_stored(std::int64_t elements) {
    require((elements_ += elements) <= max_stored_elements,
            "the tensors so far have over 2^30 elements, which is the limit");
  }

  /// Each word counts as one element.
  std::optional<PackedIntegers> packed(const onnx::TensorProto& proto, ElementType type,
                                       const Shape& shape) {
    if (dtype_for(type) != DType::int32 || bits_in(type) > 8) return std::nullopt;
    const std::int64_t bytes = stored_bytes(type, shape);
    const bool is_external = proto.data_location() == onnx::TensorProto::EXTERNAL;
    if (!is_external && (!proto.has_raw_data() || std::ssize(proto.raw_data()) != bytes))
      return std::nullopt;
    if (is_external && bytes % 4 == 0) {
      if (auto words = map_tensor({{bytes / 4}, DType::int32}, place_of(proto, bytes)))
        return PackedIntegers{type, shape, std::make_shared<HostTensor>(std::move(*words))};
    }
    count_stored(bytes / 4);
    return is_external ? PackedIntegers::from(external(proto, bytes), type, shape)
                       : PackedIntegers::from(proto.raw_data(), type, shape);
  }

  Constant decoded(const onnx::TensorProto& proto, ElementType type, const Shape& shape) const {
    if (proto.data_location() == onnx::TensorProto::EXTERNAL)
      return decode_constant(external(proto, stored_bytes(type, shape)), type, shape);
    return proto.has_raw_data() ? decode_constant(proto.raw_data(), type, shape)
                                : listed(proto, type, shape);
  }

  /// External data can stay in its file if engines hold that type just as it is stored.
  std::optional<HostTensor> mapped(const onnx::TensorProto& proto, ElementType type,
                                   const Shape& shape) const {
    if (proto.data_location() != onnx::TensorProto::EXTERNAL ||
        (type != ElementType::float32 && type != ElementType::int32))
      return std::nullopt;
    const TensorSpec spec{shape, dtype_for(type)};
    return map_tensor(spec, place_of(proto, spec.bytes()));
  }

  FilePlace place_of(const onnx::TensorProto& proto, std::int64_t bytes) const {
    std::map<std::string, std::string> where{{"offset", "0"}, {"length", std::to_string(bytes)}};
    for (const auto& entry : proto.external_data()) where[entry.key()] = entry.value();
    const std::string& location = where["location"];
    const fs::path relative(location);
    require(relative.is_relative() && location.find('\0') == std::string::npos &&
                std::ranges::count(relative, "..") == 0,
            "its data is in {}, outside the model's folder", quote(location));
    const fs::path path = folders_.own / relative;
    std::error_code error;
    const auto size = static_cast<std::int64_t>(fs::file_size(path, error));
    require(!error, "cannot read its data from {}: {}", quote(location), error.message());
    const fs::path target = fs::canonical(path);
    require(target.string().starts_with((fs::canonical(folders_.own) / "").string()) ||
                target.parent_path() == folders_.blobs,
            "its data is in {}, which links to outside the model's folder", quote(location));

    const std::string& digits = where["offset"];
    std::int64_t offset = -1;
    const char* end = digits.data() + digits.size();
    require(std::from_chars(digits.data(), end, offset).ptr == end, "its offset {} is not a number",
            quote(digits));
    require(where["length"] == std::to_string(bytes), "its shape needs {} bytes, not {}", bytes,
            quote(where["length"]));
    require(offset >= 0 && offset <= size - bytes, "{} has {} bytes, too few for {} from {} on",
            quote(location), size, bytes, quote(digits));
    return {path, offset};
  }

  std::optional<ElementType> type_of(std::int64_t number) {
    const std::optional<ElementType> type = type_numbered(number);
    if (!type) lacking_.insert(lacking_type(number));
    return type;
  }

  static Constant listed(const onnx::TensorProto& proto, ElementType type, const Shape& shape) {
    if (type == ElementType::float16 || type == ElementType::bfloat16) {
      const std::vector<std::uint16_t> bits(proto.int32_data().begin(), proto.int32_data().end());
      return decode_constant({reinterpret_cast<const char*>(bits.data()), 2 * bits.size()}, type,
                             shape);
    }
    if (is_storage_type(type))
      return decode_constant(std::string(proto.int32_data().begin(), proto.int32_data().end()),
                             type, shape);
    std::vector<Wide> values;
    const auto add = [&](const auto&... lists) {
      (values.insert(values.end(), lists.begin(), lists.end()), ...);
    };
    add(proto.float_data(), proto.int32_data(), proto.int64_data(), proto.double_data(),
        proto.uint64_data());
    require(std::ssize(values) == shape.elements(),
            "the shape {} needs {} values, but there are {}", to_string(shape), shape.elements(),
            values.size());
    return constant_from([&](std::int64_t i) { return values[i]; }, type, shape);
  }

  Port port(const onnx::ValueInfoProto& proto) {
    Port read{proto.name()};
    if (proto.type().value_case() == onnx::TypeProto::VALUE_NOT_SET) return read;
    if (!proto.type().has_tensor_type()) return read;
    const onnx::TypeProto::Tensor& type = proto.type().tensor_type();
    if (type.elem_type() != 0) read.type = type_of(type.elem_type()).value_or(read.type);
    if (!type.has_shape()) return read;
    read.axes = collect<Port::Axis>(type.shape().dim(), [](const auto& axis) {
      // Some exporters write -1 for a dynamic axis.
      const bool is_fixed = axis.has_dim_value() && axis.dim_value() >= 0;
      return is_fixed ? Port::Axis{axis.dim_value()} : Port::Axis{std::nullopt, axis.dim_param()};
    });
    return read;
  }

  Attribute attribute(const onnx::AttributeProto& proto) {
    Attribute read{{proto.ints().begin(), proto.ints().end()},
                   {proto.floats().begin(), proto.floats().end()},
                   {proto.strings().begin(), proto.strings().end()}};
    using Proto = onnx::AttributeProto;
    // A writer may leave out a value of 0.
    if (proto.has_i() || proto.type() == Proto::INT) read.integers = {proto.i()};
    if (proto.has_f() || proto.type() == Proto::FLOAT) read.numbers = {proto.f()};
    if (proto.has_s() || proto.type() == Proto::STRING) read.texts = {proto.s()};
    if (proto.has_t()) read.tensor = tensor(proto.t());
    if (proto.has_g()) read.body = std::make_shared<Body>(body(proto.g()));
    if (proto.has_sparse_tensor()) lacking_.insert("sparse tensors");
    read.reference = proto.ref_attr_name();
    read.is_list = proto.type() == Proto::INTS || proto.type() == Proto::FLOATS ||
                   proto.type() == Proto::STRINGS;
    return read;
  }

  std::vector<Node> nodes(const auto& protos) {
    return collect<Node>(protos, [&](const onnx::NodeProto& proto) {
      Node read{name_of(proto),
                op_of(proto),
                {proto.input().begin(), proto.input().end()},
                {proto.output().begin(), proto.output().end()}};
      for (const auto& each : proto.attribute()) read.attributes[each.name()] = attribute(each);
      return read;
    });
  }

  void add_constant(std::map<std::string, Constant>& constants, const onnx::TensorProto& proto,
                    NarrowWeights narrow = NarrowWeights::unpacked) {
    require(constants.emplace(proto.name(), tensor(proto, narrow)).second,
            "the tensor {} is defined twice", quote(proto.name()));
  }

  Body body(const onnx::GraphProto& proto) {
    const auto as_port = [&](const onnx::ValueInfoProto& value) { return port(value); };
    Body read{collect<Port>(proto.input(), as_port), collect<Port>(proto.output(), as_port)};
    for (const onnx::TensorProto& each : proto.initializer()) add_constant(read.constants, each);
    if (proto.sparse_initializer_size() > 0) lacking_.insert("sparse tensors");
    read.nodes = nodes(proto.node());
    return read;
  }

  Function function(const onnx::FunctionProto& proto, std::int64_t models_opset) {
    const auto as_port = [](const std::string& name) { return Port{name}; };
    Function read{{collect<Port>(proto.input(), as_port),
                   collect<Port>(proto.output(), as_port),
                   {},
                   nodes(proto.node())},
                  {},
                  opset_among(proto.opset_import(), models_opset)};
    for (const onnx::AttributeProto& given : defaults_of(proto))
      read.defaults[given.name()] = attribute(given);
    return read;
  }

  DataFolders folders_;
  std::set<std::string> lacking_;
  std::set<std::string> files_;
  std::int64_t elements_ = 0;
};

}  // namespace

DataFolders DataFolders::of(const std::string& path) {
  std::error_code unresolved;
  if (!fs::is_symlink(path, unresolved)) return {folder_of(path)};
  return {folder_of(path), fs::canonical(path, unresolved).parent_path()};
}

onnx::ModelProto parse_model(std::string_view bytes) {
  onnx::ModelProto proto;
  parse(proto, bytes, "an ONNX model");
  return proto;
}

std::string name_of(const onnx::NodeProto& node) {
  const std::string& name =
      node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
  return name.empty() ? op_of(node) : name;
}

std::string op_of(const onnx::NodeProto& node) {
  return qualified(node.domain(), node.op_type(), newer_field(node, node_overload));
}

std::string op_of(const onnx::FunctionProto& function) {
  return qualified(function.domain(), function.name(), newer_field(function, function_overload));
}

std::vector<onnx::AttributeProto> defaults_of(const onnx::FunctionProto& function) {
  std::vector<onnx::AttributeProto> defaults;
  for (const std::string& bytes : newer_field(function, function_defaults))
    parse(defaults.emplace_back(), bytes, "an attribute");
  return defaults;
}

Constant constant_of(const onnx::TensorProto& tensor, const DataFolders& folders) {
  Constant read = Reader(folders).tensor(tensor);
  require(read.values != nullptr, "lockstep lacks {}", lacking_type(tensor.data_type()));
  return read;
}

void take_in_external_data(onnx::TensorProto& tensor, const DataFolders& folders) {
  if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
  const Constant read = constant_of(tensor, folders);
  tensor.set_raw_data(
      Reader(folders).external(tensor, stored_bytes(read.type, read.values->shape())));
  tensor.clear_external_data();
  tensor.clear_data_location();
}

Definition read_definition(std::string_view bytes, const DataFolders& folders,
                           NarrowWeights narrow) {
  return Reader(folders).model(parse_model(bytes), narrow);
}

Definition load_definition(const std::string& path, NarrowWeights narrow) {
  try {
    std::ifstream file = open_file(path, INT32_MAX);
    onnx::ModelProto proto;
    parse(proto, google::protobuf::io::IstreamInputStream(&file), "an ONNX model");
    return Reader(DataFolders::of(path)).model(std::move(proto), narrow);
  } catch (const FileError&) {
    refuse_other_model_formats(path);
    throw;
  } catch (const InvalidArgument& error) {
    refuse_other_model_formats(path);
    throw FileError(printable(path) + ": " + error.what());
  }
}

}  // namespace lowering

HostTensor load_onnx_tensor(const std::string& path) {
  return decode_file(path, [&](std::string_view bytes) {
    onnx::TensorProto proto;
    lowering::parse(proto, bytes, "an ONNX tensor");
    const lowering::Constant read = lowering::constant_of(proto, lowering::DataFolders::of(path));
    require(!read.true_values || read.type == ElementType::float64,
            "it holds an integer that does not fit an int32");
    return *read.values;
  });
}

}  // namespace lockstep
