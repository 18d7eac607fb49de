// Between a case file's form of a model and the importer's. docs/case-files.md has the format.

#include <filesystem>

#include "common/base/files.h"
#include "common/formats/json_object.h"
#include "common/import/wide.h"
#include "fuzz/onnx/model.h"

namespace lockstep::fuzz {
namespace {

using lowering::Attribute;
using lowering::Body;
using TensorNamed = std::function<Constant(const std::string&)>;

/// JSON has one kind of number, and ONNX two.
bool takes_floats(std::string_view attribute) {
  static const std::set<std::string_view> names{"activation_alpha",
                                                "activation_beta",
                                                "activation_gamma",
                                                "activation_params",
                                                "high",
                                                "low",
                                                "mask_filter_value",
                                                "mean",
                                                "seed",
                                                "spatial_scale",
                                                "alpha",
                                                "beta",
                                                "bias",
                                                "clip",
                                                "cubic_coeff_a",
                                                "epsilon",
                                                "extrapolation_value",
                                                "gamma",
                                                "lambd",
                                                "max",
                                                "min",
                                                "momentum",
                                                "ratio",
                                                "scale",
                                                "scales",
                                                "softcap",
                                                "value",
                                                "value_float",
                                                "value_floats"};
  return names.contains(attribute);
}

Body body_from(const JsonObject& json, const TensorNamed& tensor_named) {
  Body body{.outputs = collect<Port>(json.get("outputs", Names()),
                                     [](const auto& name) { return Port{name}; })};
  for (const Dict& members : json.get("inputs", std::vector<Dict>())) {
    const Value whole = members;
    const JsonObject input(whole, {"name", "type"});
    body.inputs.push_back(
        {input.get<std::string>("name"), input.get("type", ElementType::float32)});
  }
  for (const Dict& members : json.get("nodes", std::vector<Dict>())) {
    const Value whole = members;
    const JsonObject node = within("nodes", [&] {
      return JsonObject(whole, {"op", "in", "out", "attrs"});
    });
    const auto op = node.get<std::string>("op");
    const auto results = node.get<Names>("out");
    const auto first = std::ranges::find_if_not(results, &std::string::empty);
    require(first != results.end(), "a node of {} has no output", quote(op));
    body.nodes.push_back({*first, op, node.get("in", Names()), results,
                          attributes_from(node.get("attrs", Dict()), tensor_named)});
  }
  return body;
}

Attribute attribute_from(const std::string& name, const Value& json,
                         const TensorNamed& tensor_named) {
  Attribute read{.is_list = json.is<List>()};
  if (json.is<Dict>() && json.as_dict().find("tensor") != nullptr) {
    read.tensor = tensor_named(JsonObject(json, {"tensor"}).get<std::string>("tensor"));
  } else if (json.is<Dict>()) {
    read.body = std::make_shared<Body>(
        body_from(JsonObject(json, {"inputs", "nodes", "outputs"}), tensor_named));
  } else {
    for (const Value& item : read.is_list ? json.as_list() : List{json}) {
      if (takes_floats(name)) {
        read.numbers.push_back(static_cast<float>(std::clamp(item.as_number(), -0x1p128, 0x1p128)));
      } else if (item.is<std::string>()) {
        read.texts.push_back(item.as_string());
      } else {
        read.integers.push_back(item.as_integer());
      }
    }
  }
  return read;
}

Constant constant_of(const Input& tensor, ElementType type) {
  const Listed values = held_as(type, tensor.values());
  if (type != ElementType::int64) return {type, values};
  // A case holds the extremes of an int64 as those of an int32.
  const auto widened = [&](std::int64_t i) -> lowering::Wide {
    const std::int64_t value = values->values<std::int32_t>()[i];
    return value == INT32_MAX ? INT64_MAX : value == INT32_MIN ? INT64_MIN : value;
  };
  return lowering::constant_from(widened, type, values->shape());
}

/// `names` has a name for each dynamic axis, and "" for each fixed one.
Port port_of(const Input& tensor, ElementType type, const Names& names) {
  const Shape& shape = tensor.spec.shape;
  require(std::ssize(names) == shape.rank(), "dynamic: {} has {} axes", quote(tensor.name),
          shape.rank());
  std::vector<Port::Axis> axes(names.size());
  for (int axis = 0; axis < shape.rank(); ++axis)
    axes[axis] =
        names[axis].empty() ? Port::Axis{shape[axis]} : Port::Axis{std::nullopt, names[axis]};
  return {tensor.name, type, axes};
}

Definition definition_from(const JsonObject& json, const Graph& tensors) {
  const auto opset = json.get<std::int64_t>("opset", 0);
  require(opset >= 1 && opset <= lowering::newest_opset, "the opset must be from 1 to {}",
          lowering::newest_opset);
  const auto types = json.get("types", ByName<ElementType>());
  const auto dynamic = json.get("dynamic", ByName<Names>());
  std::set<Id> constants;
  for (const std::string& name : json.get("constants", Names()))
    constants.insert(tensors.id_of(name));
  for (const auto& [name, axes] : dynamic) tensors.id_of(name);
  for (const auto& [name, type] : types) {
    require(dtype_for(type) == tensors.spec_of(tensors.id_of(name)).dtype,
            "types: {} is {}, so its dtype must be {}", quote(name), name_of(type),
            name_of(dtype_for(type)));
  }
  const auto type_of = [&](const Input& tensor) {
    return types.contains(tensor.name) ? types.at(tensor.name) : type_for(tensor.spec.dtype);
  };

  std::set<Id> in_attributes;
  Body body = body_from(json, [&](const std::string& name) {
    const Input& tensor = tensors.inputs().at(tensors.id_of(name));
    in_attributes.insert(tensor.id);
    return constant_of(tensor, type_of(tensor));
  });
  require(!body.nodes.empty() && !body.outputs.empty(), "a model needs nodes and outputs");
  for (const Input& tensor : tensors.inputs()) {
    if (in_attributes.contains(tensor.id)) continue;
    if (constants.contains(tensor.id)) {
      body.constants[tensor.name] = constant_of(tensor, type_of(tensor));
    } else {
      body.inputs.push_back(port_of(tensor, type_of(tensor),
                                    dynamic.contains(tensor.name)
                                        ? dynamic.at(tensor.name)
                                        : Names(tensor.spec.shape.rank())));
    }
  }
  return {.body = std::move(body), .opset = opset, .declares_outputs = false};
}

auto true_values_from(const Names& texts, ElementType type, const Shape& shape) {
  require(std::ssize(texts) == shape.elements(), "wide: {} values do not fit {}", texts.size(),
          to_string(shape));
  return lowering::constant_from(
             [&](std::int64_t i) {
               char* end = nullptr;
               const lowering::Wide value = std::strtold(texts[i].c_str(), &end);
               require(!texts[i].empty() && *end == '\0' &&
                           (type == ElementType::float64 || lowering::holds(type, value)),
                       "wide: {} is no {}", quote(texts[i]), name_of(type));
               return value;
             },
             type, shape)
      .true_values;
}

Definition definition_in(const std::string& path) {
  std::error_code unreadable;  // A pipe could keep the reader waiting for ever.
  require(!std::filesystem::is_other(path, unreadable), "{} is not a regular file", quote(path));
  return lowering::load_definition(path);
}

/// Writes a model's bodies as JSON, and gathers their tensors.
struct ModelWriter {
  void hold(const std::string& name, const Constant& tensor, bool is_constant) {
    tensors.add_input({name, tensor.values->spec(), tensor.values});
    if (tensor.type != type_for(tensor.values->dtype())) types.set(name, name_of(tensor.type));
    if (is_constant) constants.emplace_back(name);
  }

  Value json_of(const std::string& key, const Attribute& attribute) {
    if (attribute.tensor) {
      const std::string name = fmt::format("{}#{}", key, tensors.value_count());
      hold(name, *attribute.tensor, true);
      return Dict{{"tensor", name}};
    }
    if (attribute.body) {
      const auto inputs = collect<Value>(attribute.body->inputs, [](const Port& port) {
        return Dict{{"name", port.name}, {"type", name_of(port.type)}};
      });
      return without_blanks({{"inputs", inputs}}).overlaid(json_of(*attribute.body));
    }
    List items(attribute.integers.begin(), attribute.integers.end());
    items.insert(items.end(), attribute.numbers.begin(), attribute.numbers.end());
    items.insert(items.end(), attribute.texts.begin(), attribute.texts.end());
    return attribute.is_list || items.size() != 1 ? Value(items) : items[0];
  }

  Dict json_of(const Body& body) {
    for (const auto& [name, constant] : body.constants) {
      if (std::ranges::count(tensors.inputs(), name, &Input::name) == 0) hold(name, constant, true);
    }
    List nodes;
    for (const Node& node : body.nodes) {
      Dict attrs;
      for (const auto& [key, attribute] : node.attributes) attrs.set(key, json_of(key, attribute));
      nodes.emplace_back(without_blanks({{"op", node.op},
                                         {"in", encode(node.inputs)},
                                         {"out", encode(node.outputs)},
                                         {"attrs", attrs}}));
    }
    return {{"nodes", nodes}, {"outputs", collect<Value>(body.outputs, &Port::name)}};
  }

  static Dict without_blanks(const Dict& members) {
    Dict stated;
    for (const auto& [key, value] : members) {
      if (value != Value(List()) && value != Value(Dict())) stated.set(key, value);
    }
    return stated;
  }

  Graph tensors;
  List constants;
  Dict types;
};

}  // namespace

lowering::Attributes attributes_from(const Dict& attrs, const TensorNamed& tensor_named) {
  lowering::Attributes attributes;
  for (const Dict::Entry& entry : attrs) {
    attributes[entry.first] = within(printable(entry.first), [&] {
      return attribute_from(entry.first, entry.second, tensor_named);
    });
  }
  return attributes;
}

ModelParts read_model(const StatedModel& stated) {
  const Value whole = stated.json;
  const JsonObject json(whole, {"file", "given", "wide", "opset", "nodes", "outputs", "constants",
                                "types", "dynamic"});
  ModelParts model{
      json.has("file")
          ? definition_in(JsonObject(whole, {"file", "given", "wide"}).get<std::string>("file"))
          : definition_from(json, Graph(stated.tensors, {}))};
  const std::vector<Port>& ports = model.definition.body.inputs;
  const auto wide = json.get("wide", ByName<Names>());
  const auto given = json.get("given", ByName<ElementType>());
  for (Input input : stated.tensors) {
    if (given.contains(input.name))
      model.definition.given[input.name] = {given.at(input.name), input.values()};
    const auto port = std::ranges::find(ports, input.name, &Port::name);
    if (port == ports.end()) continue;
    input.source = held_as(port->type, input.values());
    if (wide.contains(input.name))
      input.true_values = true_values_from(wide.at(input.name), port->type, input.spec.shape);
    model.inputs.push_back(std::move(input));
  }
  return model;
}

Case case_with_nodes(const ModelParts& model) {
  const Body& body = model.definition.body;
  ModelWriter writer;
  Dict dynamic;
  for (const Input& input : model.inputs) {
    writer.hold(input.name, model.tensor(input.name).value(), false);
    const Port& port = *std::ranges::find(body.inputs, input.name, &Port::name);
    if (port.fixed_shape() || !port.axes) continue;
    List names;
    for (const Port::Axis& axis : *port.axes)
      names.emplace_back(axis.size || !axis.name.empty()
                             ? axis.name
                             : fmt::format("{}_{}", input.name, names.size()));
    dynamic.set(input.name, names);
  }
  const Dict nodes = Dict{{"opset", model.definition.opset}}.overlaid(writer.json_of(body));
  const Dict json = nodes.overlaid(ModelWriter::without_blanks(
      {{"constants", writer.constants}, {"types", writer.types}, {"dynamic", dynamic}}));
  return {.graph = writer.tensors,
          .model = std::make_shared<StatedModel>(StatedModel{json, writer.tensors.inputs()})};
}

}  // namespace lockstep::fuzz
