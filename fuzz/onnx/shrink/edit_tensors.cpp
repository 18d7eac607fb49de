#include <set>

#include "fuzz/onnx/shrink/edits.h"
#include "fuzz/ops/truth.h"

namespace lockstep::fuzz {
namespace {

/// Of a list of parameters, so many are simplified one by one.
constexpr std::int64_t few_elements = 8;

Input& tensor_named(Parts& parts, const std::string& name) {
  const auto found = std::ranges::find(parts.tensors, name, &Input::name);
  require(found != parts.tensors.end(), "it has gone");
  return *found;
}

/// Gives it another shape, and each element from its place in that.
void refill(Input& tensor, const Shape& shape,
            const std::function<double(const Index&, std::int64_t)>& value_at) {
  HostTensor values({shape, tensor.spec.dtype});
  std::int64_t flat = 0;
  for_each_index({shape.begin(), shape.end()}, [&](const Index& at) {
    values.set(flat, value_at(at, flat));
    ++flat;
  });
  tensor = {tensor.name, values.spec(), std::make_shared<HostTensor>(values), tensor.id};
}

void crop(Input& tensor, const Shape& shape) {
  if (shape == tensor.spec.shape) return;
  const Operand old(*tensor.values());
  refill(tensor, shape, [&](const Index& at, std::int64_t) { return old.at(at); });
}

void reshape(Parts& parts, Input& tensor, const Shape& shape) {
  const Listed old = tensor.values();
  refill(tensor, shape, [&](const Index&, std::int64_t flat) { return old->at(flat); });
  parts.model.dynamic.erase(tensor.name);
}

/// Whether it is a list of sizes, axes or pads.
bool is_parameter(const Parts& parts, const Input& tensor) {
  return type_in(parts.model, tensor) == ElementType::int64 && tensor.spec.shape.rank() == 1 &&
         parts.all_uses(tensor.name, [](const ModelNode& node, std::size_t position) {
           return position > 0 && !takes_any_rank(node.op, position) &&
                  !node.op.starts_with("Gather") && !node.op.starts_with("Scatter") &&
                  node.op != "Concat";
         });
}

/// Each axis of one size, and each mention of that size.
void resize_all(Parts& parts, std::int64_t from, std::int64_t to, bool with_mentions) {
  for (Input& tensor : parts.tensors) {
    Dims shape = tensor.spec.shape;
    if (is_parameter(parts, tensor)) {
      const Listed old = tensor.values();
      if (with_mentions)
        refill(tensor, shape, [&](const Index&, std::int64_t i) {
          return old->at(i) == static_cast<double>(from) ? static_cast<double>(to) : old->at(i);
        });
      continue;
    }
    std::ranges::replace(shape, from, to);
    crop(tensor, shape);
  }
  for (ModelNode& node : parts.model.nodes) {
    for (const char* key : {"group", "hidden_size", "num_groups"}) {
      const Value* size = node.attrs.find(key);
      if (with_mentions && size != nullptr && *size == Value(from)) node.attrs.set(key, to);
    }
  }
}

Dims smaller_than(std::int64_t size) {
  std::set<std::int64_t> sizes{1, 2, size / 2, size - 1};
  std::erase_if(sizes, [&](std::int64_t each) { return each < 1 || each >= size; });
  return {sizes.begin(), sizes.end()};
}

struct AxisOf {
  std::string tensor;
  int axis;
  std::int64_t size;
};

bool shrink_an_axis(Shrinking& shrinking) {
  std::vector<AxisOf> axes;
  for (const Input& tensor : shrinking.parts().tensors) {
    for (int axis = 0; axis < tensor.spec.shape.rank() && !is_parameter(shrinking.parts(), tensor);
         ++axis)
      axes.push_back({tensor.name, axis, tensor.spec.shape[axis]});
  }
  std::ranges::stable_sort(axes, std::greater{}, &AxisOf::size);
  for (auto one = axes.begin(); one != axes.end(); ++one) {
    for (const std::int64_t size : smaller_than(one->size)) {
      const auto cut = [&](Parts& parts, const AxisOf& at) {
        Input& tensor = tensor_named(parts, at.tensor);
        crop(tensor, tensor.spec.shape.with(at.axis, size));
      };
      for (const bool with_mentions : {false, true}) {
        if (shrinking.attempt(
                [&](Parts& parts) { resize_all(parts, one->size, size, with_mentions); }))
          return true;
      }
      // Alone, and with another that may have to agree with it.
      for (auto other = one; other != axes.end() && other->size == one->size; ++other) {
        if (shrinking.attempt([&](Parts& parts) { cut(parts, *one), cut(parts, *other); }))
          return true;
      }
    }
  }
  return false;
}

/// Toward a matrix, from either side.
void settle_rank(Shrinking& shrinking, const Input& given) {
  const Dims shape = given.spec.shape;
  std::vector<Dims> shapes;
  if (shape.size() < 2)
    shapes = {given.spec.shape.padded_to(2),
              {given.spec.shape.elements(), 1},
              {given.spec.shape.elements()}};
  for (std::size_t axis = 0; axis < shape.size() && shape.size() > 2; ++axis) {
    if (shape[axis] != 1) continue;
    shapes.push_back(shape);
    shapes.back().erase(shapes.back().begin() + static_cast<std::ptrdiff_t>(axis));
  }
  for (const Dims& other : shapes) {
    if (shrinking.attempt(
            [&](Parts& parts) { reshape(parts, tensor_named(parts, given.name), other); }))
      return;
  }
}

void retype_as_float(Parts& parts, ElementType from) {
  const auto takes_any_number = [](const ModelNode& node) {
    return !node.op.starts_with("Bit") && node.op.find("Linear") == std::string::npos &&
           !node.op.ends_with("Integer") && node.op != "Mod";
  };
  require(dtype_for(from) == DType::float32 ||
              (parts.model.opset >= 11 && std::ranges::all_of(parts.model.nodes, takes_any_number)),
          "it takes only integers");
  for (Input& tensor : parts.tensors) {
    if (type_in(parts.model, tensor) != from) continue;
    const auto takes_data = [](const ModelNode& node, std::size_t at) {
      return node.op != "ConstantOfShape" && !node.op.ends_with("Window") &&
             (at == 0 || takes_any_rank(node.op, at) || node.op == "Concat");
    };
    if (dtype_for(from) != DType::float32 && !parts.all_uses(tensor.name, takes_data)) {
      require(from == ElementType::int64, "another input must have that type");
      continue;
    }
    const Listed old = tensor.values();
    tensor.spec.dtype = DType::float32;
    refill(tensor, old->shape(), [&](const Index&, std::int64_t i) { return old->at(i); });
    parts.model.types.erase(tensor.name);
  }
  for (const ModelNode& node : parts.model.nodes)
    require(node.op != "Cast" || node.attrs.at("to") != Value(lowering::number_of_type(from)),
            "a cast gives that type");
}

void simplify_floats(Shrinking& shrinking, const Input& given) {
  const auto attempt = [&](const std::function<double(double value, std::int64_t index)>& change) {
    return shrinking.attempt([&](Parts& parts) {
      Input& tensor = tensor_named(parts, given.name);
      const Listed old = tensor.values();
      refill(tensor, old->shape(),
             [&](const Index&, std::int64_t i) { return change(old->at(i), i); });
    });
  };
  const auto counting = [](double, std::int64_t i) { return static_cast<double>(i % 9 + 1); };
  const Listed values = given.values();
  bool is_whole = true;
  for (std::int64_t i = 0; i < values->elements(); ++i)
    is_whole &= values->at(i) == std::round(values->at(i));
  if (attempt(counting) || is_whole) return;
  for (const double grain : {1.0, 0.5, 0.125}) {
    // Zero would be another case for a scale or a divisor.
    if (attempt([&](double x, std::int64_t) {
          return std::copysign(std::ceil(std::abs(x) / grain), x) * grain;
        }))
      return;
  }
}

void simplify_parameter(Shrinking& shrinking, const Input& given) {
  for (std::int64_t place = 0; place < std::min(given.spec.shape.elements(), few_elements);
       ++place) {
    for (const double simpler : {0, 1}) {
      if (given.values()->at(place) == simpler || shrinking.attempt([&](Parts& parts) {
            Input& tensor = tensor_named(parts, given.name);
            const Listed old = tensor.values();
            refill(tensor, old->shape(),
                   [&](const Index&, std::int64_t i) { return i == place ? simpler : old->at(i); });
          }))
        break;
    }
  }
}

}  // namespace

bool Parts::is_plain_data(const std::string& name) const {
  return all_uses(name, [](const ModelNode& node, std::size_t position) {
    return takes_any_rank(node.op, position);
  });
}

void simplify_declarations(Shrinking& shrinking) {
  shrinking.attempt([](Parts& parts) { parts.model.dynamic.clear(); });
  for (const Input& tensor : std::vector(shrinking.parts().tensors)) {
    const Parts& now = shrinking.parts();
    const auto found = std::ranges::find(now.tensors, tensor.name, &Input::name);
    if (found == now.tensors.end()) continue;
    const ElementType type = type_in(now.model, *found);
    const bool comes_first =
        !now.all_uses(tensor.name, [](const ModelNode&, std::size_t at) { return at > 0; });
    // As models are exported: data is given to each run, and all else is constant.
    shrinking.attempt([&](Parts& parts) {
      require(parts.all_uses(tensor.name, [](const ModelNode&, std::size_t) { return true; }),
              "an attribute holds it");
      std::erase(parts.model.constants, tensor.name);
      if (!comes_first) parts.model.constants.push_back(tensor.name);
    });
    if (type != ElementType::float32 && type != ElementType::boolean)
      shrinking.attempt([&](Parts& parts) { retype_as_float(parts, type); });
  }
}

void shrink_shapes(Shrinking& shrinking) {
  while (shrink_an_axis(shrinking)) {
  }
  for (const Input& tensor : std::vector(shrinking.parts().tensors)) {
    if (shrinking.parts().is_plain_data(tensor.name)) settle_rank(shrinking, tensor);
    if (is_parameter(shrinking.parts(), tensor)) simplify_parameter(shrinking, tensor);
  }
}

void simplify_values(Shrinking& shrinking) {
  for (const Input& tensor : std::vector(shrinking.parts().tensors)) {
    const bool is_data =
        shrinking.parts().all_uses(tensor.name, [](const ModelNode& node, std::size_t at) {
          return at == 0 || (node.op != "Resize" && node.op != "Upsample" && node.op != "Dropout");
        });
    if (tensor.spec.dtype == DType::float32 && is_data) simplify_floats(shrinking, tensor);
  }
}

}  // namespace lockstep::fuzz
