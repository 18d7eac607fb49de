#include "fuzz/onnx/forms.h"

#include <ranges>
#include <set>

#include "common/formats/json_object.h"

namespace lockstep::fuzz {
namespace {

using lowering::Attribute;
using lowering::Body;
using lowering::Constant;
using TensorNamed = std::function<Constant(const std::string&)>;

/// An attribute that is a graph.
struct Branch {
  std::vector<ModelNode> nodes;
  Names outputs;

  LOCKSTEP_FIELDS(nodes, outputs)
};

/// JSON has one kind of number, and ONNX two.
bool takes_floats(std::string_view attribute) {
  static const std::set<std::string_view> names{"activation_alpha",
                                                "activation_beta",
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

Body body_from(const std::vector<ModelNode>& nodes, const Names& outputs,
               const TensorNamed& tensor_named) {
  Body body{.outputs = collect<Port>(outputs, [](const auto& name) { return Port{name}; })};
  for (const ModelNode& node : nodes) {
    const auto first = std::ranges::find_if_not(node.out, &std::string::empty);
    require(first != node.out.end(), "a node of {} has no output", quote(node.op));
    body.nodes.push_back(
        {*first, node.op, node.in, node.out, attributes_from(node.attrs, tensor_named)});
  }
  return body;
}

Attribute attribute_from(const std::string& name, const Value& json,
                         const TensorNamed& tensor_named) {
  Attribute read{.is_list = json.is<List>()};
  if (json.is<Dict>() && json.as_dict().find("tensor") != nullptr) {
    read.tensor = tensor_named(JsonObject(json, {"tensor"}).get<std::string>("tensor"));
  } else if (json.is<Dict>()) {
    const auto branch = decode<Branch>(json);
    read.body = std::make_shared<Body>(body_from(branch.nodes, branch.outputs, tensor_named));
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

Constant constant_of(const ModelForm& model, const Input& tensor) {
  const ElementType type = type_in(model, tensor);
  const Listed values = tensor.values();
  if (type == ElementType::float16 || type == ElementType::bfloat16) {
    const ElementFormat format = lowering::format_of(type);
    return {type,
            std::make_shared<HostTensor>(format.decode(format.encode(*values), values->shape()))};
  }
  if (type != ElementType::int64) return {type, values};
  // A case holds the extremes of an int64 as those of an int32.
  const auto widened = [&](std::int64_t i) -> lowering::Wide {
    const std::int64_t value = values->values<std::int32_t>()[i];
    return value == INT32_MAX ? INT64_MAX : value == INT32_MIN ? INT64_MIN : value;
  };
  return lowering::constant_from(widened, type, values->shape());
}

Port port_of(const ModelForm& model, const Input& tensor) {
  const auto dynamic = model.dynamic.find(tensor.name);
  const Names names =
      dynamic == model.dynamic.end() ? Names(tensor.spec.shape.rank()) : dynamic->second;
  require(std::ssize(names) == tensor.spec.shape.rank(), "dynamic: {} has {} axes",
          quote(tensor.name), tensor.spec.shape.rank());
  std::vector<Port::Axis> axes(names.size());
  for (int axis = 0; axis < std::ssize(names); ++axis)
    axes[axis] = names[axis].empty() ? Port::Axis{tensor.spec.shape[axis]}
                                     : Port::Axis{std::nullopt, names[axis]};
  return {tensor.name, type_in(model, tensor), axes};
}

/// Writes a model's bodies into a case.
struct Transcriber {
  void hold(const std::string& name, const Constant& constant, bool is_constant) {
    add_tensor(made, {name, constant.values->spec(), constant.values}, constant.type, is_constant);
  }

  Value json_of(const std::string& place, const Attribute& attribute) {
    if (attribute.tensor) {
      hold(place, *attribute.tensor, true);
      return Dict{{"tensor", place}};
    }
    if (attribute.body) return encode(branch_of(*attribute.body));
    List items(attribute.integers.begin(), attribute.integers.end());
    items.insert(items.end(), attribute.numbers.begin(), attribute.numbers.end());
    items.insert(items.end(), attribute.texts.begin(), attribute.texts.end());
    return attribute.is_list || items.size() != 1 ? Value(items) : items[0];
  }

  Branch branch_of(const Body& body) {
    Branch branch{{}, collect<std::string>(body.outputs, &Port::name)};
    for (const auto& [name, constant] : body.constants) {
      if (std::ranges::count(made.graph.inputs(), name, &Input::name) == 0)
        hold(name, constant, true);
    }
    for (const lowering::Node& node : body.nodes) {
      Dict attrs;
      for (const auto& [key, attribute] : node.attributes)
        attrs.set(key, json_of(fmt::format("{}#{}", key, made.graph.value_count()), attribute));
      branch.nodes.push_back({node.op, node.inputs, node.outputs, attrs});
    }
    return branch;
  }

  Case made{.model = ModelForm()};
};

}  // namespace

ElementType type_in(const ModelForm& model, const Input& tensor) {
  const auto stated = model.types.find(tensor.name);
  if (stated == model.types.end()) return type_for(tensor.spec.dtype);
  const auto type = within("types", [&] { return decode<ElementType>(stated->second); });
  require(dtype_for(type) == tensor.spec.dtype, "types: {} is {}, so its dtype must be {}",
          quote(tensor.name), name_of(type), name_of(dtype_for(type)));
  return type;
}

void add_tensor(Case& test_case, Input tensor, ElementType type, bool is_constant) {
  ModelForm& model = test_case.model.value();
  if (type != type_for(tensor.spec.dtype)) model.types[tensor.name] = name_of(type);
  if (is_constant) model.constants.push_back(tensor.name);
  test_case.graph.add_input(std::move(tensor));
}

lowering::Attributes attributes_from(const Dict& attrs, const TensorNamed& tensor_named) {
  lowering::Attributes attributes;
  for (const Dict::Entry& entry : attrs) {
    attributes[entry.first] = within(printable(entry.first), [&] {
      return attribute_from(entry.first, entry.second, tensor_named);
    });
  }
  return attributes;
}

lowering::Definition definition_of(const Case& test_case) {
  const ModelForm& model = test_case.model.value();
  const Graph& graph = test_case.graph;
  require(model.opset >= 1 && model.opset <= lowering::newest_opset,
          "the opset must be from 1 to {}", lowering::newest_opset);
  require(!model.nodes.empty() && !model.outputs.empty(), "a model needs nodes and outputs");
  for (const std::string& name : model.constants) graph.id_of(name);
  for (const auto& [name, type] : model.types) graph.id_of(name);
  for (const auto& [name, axes] : model.dynamic) graph.id_of(name);

  std::set<std::string> in_attributes;
  Body body = body_from(model.nodes, model.outputs, [&](const std::string& name) {
    in_attributes.insert(name);
    return constant_of(model, graph.inputs().at(graph.id_of(name)));
  });
  const std::set<std::string> constants(model.constants.begin(), model.constants.end());
  for (const Input& tensor : graph.inputs()) {
    if (in_attributes.contains(tensor.name)) continue;
    if (constants.contains(tensor.name)) {
      body.constants[tensor.name] = constant_of(model, tensor);
    } else {
      body.inputs.push_back(port_of(model, tensor));
    }
  }
  return {std::move(body), model.opset};
}

Case case_with_nodes(const lowering::Definition& model, const std::vector<Input>& inputs) {
  Transcriber transcriber;
  ModelForm& form = transcriber.made.model.value();
  for (const Input& input : inputs) {
    const Port& port = *std::ranges::find(model.body.inputs, input.name, &Port::name);
    add_tensor(transcriber.made, input, port.type, false);
    if (port.fixed_shape() || !port.axes) continue;
    for (const Port::Axis& axis : *port.axes) {
      Names& names = form.dynamic[input.name];
      names.push_back(axis.size ? "" : fmt::format("{}_{}", input.name, names.size()));
    }
  }
  Branch whole = transcriber.branch_of(model.body);
  std::tie(form.opset, form.nodes, form.outputs) =
      std::tie(model.opset, whole.nodes, whole.outputs);
  return transcriber.made;
}

Names uses_of(const ModelNode& node) {
  Names uses = node.in;
  for (const auto& [name, json] : node.attrs) {
    if (!json.is<Dict>()) continue;
    if (const Value* tensor = json.as_dict().find("tensor")) {
      uses.push_back(tensor->as_string());
      continue;
    }
    const auto branch = decode<Branch>(json);
    uses.insert(uses.end(), branch.outputs.begin(), branch.outputs.end());
    for (const ModelNode& inner : branch.nodes)
      std::ranges::copy(uses_of(inner), std::back_inserter(uses));
  }
  std::erase(uses, "");
  return uses;
}

Case pruned(const Case& test_case) {
  const ModelForm& model = test_case.model.value();
  Case lean{test_case.name, test_case.note, test_case.settings};
  ModelForm& form = lean.model.emplace(ModelForm{.opset = model.opset, .outputs = model.outputs});
  std::set<std::string> needed(model.outputs.begin(), model.outputs.end());
  for (const auto& node : model.nodes | std::views::reverse) {
    if (std::ranges::none_of(node.out, [&](const auto& name) { return needed.contains(name); }))
      continue;
    for (const std::string& name : uses_of(node)) needed.insert(name);
    form.nodes.push_back(node);
  }
  std::ranges::reverse(form.nodes);
  for (const Input& tensor : test_case.graph.inputs()) {
    if (!needed.contains(tensor.name)) continue;
    const bool is_constant = std::ranges::count(model.constants, tensor.name) > 0;
    add_tensor(lean, tensor, type_in(model, tensor), is_constant);
    if (!is_constant && model.dynamic.contains(tensor.name))
      form.dynamic[tensor.name] = model.dynamic.at(tensor.name);
  }
  return lean;
}

}  // namespace lockstep::fuzz
