#include "fuzz/onnx/shrink/edits.h"

namespace lockstep::fuzz {
namespace {

/// Of a list of parameters, so many are simplified one by one.
constexpr std::int64_t few_elements = 8;

Constant tensor_named(const ModelParts& parts, const std::string& name) {
  const std::optional<Constant> found = parts.tensor(name);
  require(found.has_value(), "it has gone");
  return *found;
}

void change_elements(ModelParts& parts, const std::string& name, const ElementChange& change,
                     std::optional<ElementType> new_type = {}) {
  const Constant old = tensor_named(parts, name);
  const ElementType type = new_type.value_or(old.type);
  parts.set_tensor(name, {type, with_elements(*old.values, dtype_for(type), change)},
                   parts.is_constant(name));
}

/// Crops the tensor, unless the shape has another rank, and then keeps its elements.
void resize(ModelParts& parts, const std::string& name, const Shape& shape) {
  const Constant old = tensor_named(parts, name);
  const Listed values = shape.rank() == old.values->shape().rank() ? cropped(*old.values, shape)
                                                                   : with_shape(*old.values, shape);
  parts.set_tensor(name, {old.type, values}, parts.is_constant(name));
}

Shape shape_of(const ModelParts& parts, const std::string& name) {
  return tensor_named(parts, name).values->shape();
}

/// Whether it is a list of sizes, axes or pads.
bool is_parameter(const ModelParts& parts, const std::string& name) {
  const std::optional<Constant> tensor = parts.tensor(name);
  return tensor && tensor->type == ElementType::int64 && tensor->values->shape().rank() == 1 &&
         all_uses(parts, name, [](const Node& node, std::size_t position) {
           return position > 0 && !takes_any_rank(node.op, position) &&
                  !node.op.starts_with("Gather") && !node.op.starts_with("Scatter") &&
                  node.op != "Concat";
         });
}

/// Changes each axis of one size, and maybe each mention of that size.
void resize_all(ModelParts& parts, const Names& tensors, std::int64_t from, std::int64_t to,
                bool with_mentions) {
  for (const std::string& name : tensors) {
    if (!is_parameter(parts, name)) {
      Dims shape = shape_of(parts, name);
      std::ranges::replace(shape, from, to);
      resize(parts, name, shape);
    } else if (with_mentions) {
      change_elements(parts, name, [&](double x, std::int64_t) {
        return x == static_cast<double>(from) ? static_cast<double>(to) : x;
      });
    }
  }
  for (Node& node : parts.definition.body.nodes) {
    for (const char* key : {"group", "hidden_size", "num_groups"}) {
      if (with_mentions && node.attributes.contains(key))
        std::ranges::replace(node.attributes[key].integers, from, to);
    }
  }
}

struct AxisOf {
  std::string tensor;
  int axis;
  std::int64_t size;
};

/// The longest first.
std::vector<AxisOf> axes_of(const ModelEditor& editor) {
  std::vector<AxisOf> axes;
  for (const std::string& name : editor.tensors()) {
    const Shape shape = shape_of(editor.parts(), name);
    for (int axis = 0; axis < shape.rank() && !is_parameter(editor.parts(), name); ++axis)
      axes.push_back({name, axis, shape[axis]});
  }
  std::ranges::stable_sort(axes, std::greater{}, &AxisOf::size);
  return axes;
}

/// Shortens the first of the axes.
bool shrink_axis(ModelEditor& editor, std::span<const AxisOf> axes) {
  const AxisOf& one = axes.front();
  for (const std::int64_t size : std::set<std::int64_t>{1, 2, one.size / 2, one.size - 1}) {
    if (size < 1 || size >= one.size) continue;
    for (const bool with_mentions : {false, true}) {
      if (editor.attempt([&](ModelParts& parts) {
            resize_all(parts, editor.tensors(), one.size, size, with_mentions);
          }))
        return true;
    }
    // It is cut alone, and then with each other axis that may have to agree with it.
    for (const AxisOf& other : axes) {
      if (other.size == one.size && editor.attempt([&](ModelParts& parts) {
            for (const AxisOf& at : {one, other})
              resize(parts, at.tensor, shape_of(parts, at.tensor).with(at.axis, size));
          }))
        return true;
    }
  }
  return false;
}

/// Moves a tensor toward a matrix, from either side.
void settle_rank(ModelEditor& editor, const std::string& name) {
  const Shape shape = shape_of(editor.parts(), name);
  std::vector<Dims> shapes;
  if (shape.rank() < 2) shapes = {shape.padded_to(2), {shape.elements(), 1}};
  if (shape.rank() == 0) shapes.push_back({1});
  for (int axis = 0; axis < shape.rank() && shape.rank() > 2; ++axis) {
    if (shape[axis] != 1) continue;
    Dims& fewer = shapes.emplace_back(shape);
    fewer.erase(fewer.begin() + axis);
  }
  for (const Dims& other : shapes) {
    if (editor.attempt([&](ModelParts& parts) { resize(parts, name, other); })) return;
  }
}

void retype_as_float(ModelParts& parts, const Names& tensors, ElementType from) {
  const bool is_float = dtype_for(from) == DType::float32;
  for (const Node& node : parts.definition.body.nodes) {
    require(is_float ||
                (parts.definition.opset >= 11 && !node.op.starts_with("Bit") && node.op != "Mod" &&
                 node.op.find("Linear") == std::string::npos && !node.op.ends_with("Integer")),
            "it takes only integers");
    require(node.op != "Cast" ||
                node.attributes.at("to").integers != Dims{lowering::number_of_type(from)},
            "a cast gives that type");
  }
  const auto takes_data = [](const Node& node, std::size_t at) {
    return node.op != "ConstantOfShape" && !node.op.ends_with("Window") &&
           (at == 0 || takes_any_rank(node.op, at) || node.op == "Concat");
  };
  for (const std::string& name : tensors) {
    if (tensor_named(parts, name).type != from) continue;
    if (is_float || all_uses(parts, name, takes_data)) {
      change_elements(
          parts, name, [](double x, std::int64_t) { return x; }, ElementType::float32);
    } else {
      require(from == ElementType::int64, "another input must have that type");
    }
  }
}

void simplify_numbers(ModelEditor& editor, const std::string& name) {
  const auto attempt = [&](const ElementChange& change) {
    return editor.attempt([&](ModelParts& parts) { change_elements(parts, name, change); });
  };
  const auto counting = [](std::int64_t i) { return static_cast<double>(i % 9 + 1); };
  if (attempt([&](double, std::int64_t i) { return counting(i); })) return;
  // Each kind of odd value goes, unless the fault needs it.
  attempt([&](double x, std::int64_t i) { return std::isfinite(x) ? x : counting(i); });
  attempt([&](double x, std::int64_t i) {
    return std::isfinite(x) && std::abs(x) > 9 ? std::copysign(counting(i), x) : x;
  });
  for (const double grain : {1.0, 0.5, 0.125}) {
    // Zero would be another case for a scale or a divisor.
    if (attempt([&](double x, std::int64_t) {
          return std::copysign(std::ceil(std::abs(x) / grain), x) * grain;
        }))
      return;
  }
}

void simplify_parameter(ModelEditor& editor, const std::string& name) {
  const Operand given(*tensor_named(editor.parts(), name).values);
  for (std::int64_t place = 0; place < std::min(std::ssize(given.values), few_elements); ++place) {
    for (const double simpler : {0, 1}) {
      if (given.values[place] == simpler || editor.attempt([&](ModelParts& parts) {
            change_elements(parts, name,
                            [&](double x, std::int64_t i) { return i == place ? simpler : x; });
          }))
        break;
    }
  }
}

}  // namespace

void simplify_declarations(ModelEditor& editor) {
  editor.attempt([](ModelParts& parts) {
    for (Port& port : parts.definition.body.inputs) port.axes.reset();
  });
  for (const std::string& name : editor.tensors()) {
    const std::optional<Constant> tensor = editor.parts().tensor(name);
    if (!tensor) continue;
    // As models are exported: data is given to each run, and all else is constant.
    const bool is_constant =
        all_uses(editor.parts(), name, [](const Node&, std::size_t at) { return at > 0; });
    editor.attempt([&](ModelParts& parts) { parts.set_tensor(name, *tensor, is_constant); });
    if (tensor->type != ElementType::float32 && tensor->type != ElementType::boolean)
      editor.attempt(
          [&](ModelParts& parts) { retype_as_float(parts, editor.tensors(), tensor->type); });
  }
}

void shrink_shapes(ModelEditor& editor) {
  for (std::size_t next = 0; next < axes_of(editor).size();) {
    const std::vector<AxisOf> axes = axes_of(editor);
    if (!shrink_axis(editor, std::span(axes).subspan(next))) ++next;
  }
  for (const std::string& name : editor.tensors()) {
    if (all_uses(editor.parts(), name,
                 [](const Node& node, std::size_t at) { return takes_any_rank(node.op, at); }))
      settle_rank(editor, name);
    if (is_parameter(editor.parts(), name)) simplify_parameter(editor, name);
  }
}

void simplify_values(ModelEditor& editor) {
  for (const std::string& name : editor.tensors()) {
    const DType dtype = tensor_named(editor.parts(), name).values->dtype();
    const bool is_data = all_uses(editor.parts(), name, [&](const Node& node, std::size_t at) {
      if (dtype == DType::int32) return takes_any_rank(node.op, at);
      return at == 0 || (node.op != "Resize" && node.op != "Upsample" && node.op != "Dropout");
    });
    if (dtype != DType::boolean && is_data) simplify_numbers(editor, name);
  }
}

}  // namespace lockstep::fuzz
